package fleet

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

// Text prints the status for people. The explanations come last, where a long table leaves them on the screen.
func (s Status) Text(out io.Writer) error {
	buffered := bufio.NewWriter(out) // the table writes cell by cell
	table := tabwriter.NewWriter(buffered, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tROTATION\tEXPIRES\tNEXT START EXPIRES\tFINDINGS")
	for _, node := range s.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", report.Line(node.Name), node.State,
			node.rotationCell(), s.timeCell(node.Expires), s.timeCell(node.NextStartExpires), node.findingsCell())
	}
	if explained := slices.Concat(s.Findings, s.nodeFindings()); len(explained) > 0 {
		fmt.Fprintln(table)
		report.Findings(table, explained)
	}
	fmt.Fprintf(table, "\n%s: %d error, %d warning, %d unknown, %d healthy\n",
		plural(len(s.Nodes), "node"), s.Summary.Error, s.Summary.Warning, s.Summary.Unknown, s.Summary.Healthy)
	if s.Summary.Unknown > 0 {
		fmt.Fprintln(table, "A node is unknown unless an agent reports on it. To install the agent:  kubectl apply -k manifests/base")
	}
	return cmp.Or(table.Flush(), buffered.Flush())
}

func (s Status) timeCell(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return relative(t, s.Time)
}

func (n NodeStatus) rotationCell() string {
	switch {
	case n.Rotation == nil:
		return "-"
	case *n.Rotation:
		return "on"
	}
	return "off"
}

func (n NodeStatus) findingsCell() string {
	var codes []string
	for _, finding := range n.Findings {
		codes = append(codes, string(finding.Code))
	}
	if len(codes) == 0 {
		return "-"
	}
	return strings.Join(slices.Compact(codes), ",")
}

// nodeFindings explains each kind once, by its worst node, unless a finding about the cluster already has.
func (s Status) nodeFindings() []diagnosis.Finding {
	var examples []diagnosis.Finding
	nodes := map[diagnosis.Code][]string{}
	for _, node := range s.Nodes {
		for _, finding := range node.Findings {
			if slices.ContainsFunc(s.Findings, func(f diagnosis.Finding) bool { return f.Code == finding.Code }) {
				continue
			}
			if nodes[finding.Code] == nil {
				examples = append(examples, finding)
			}
			nodes[finding.Code] = append(nodes[finding.Code], node.Name)
		}
	}
	for i, example := range examples {
		names := slices.Compact(nodes[example.Code])
		examples[i].Message = fmt.Sprintf("on %s, %s", names[0], example.Message)
		if len(names) > 1 {
			examples[i].Message += "; also on " + someOf(names[1:], "node")
		}
	}
	sortFindings(examples)
	return examples
}

// Text prints what was done, or would be.
func (r RepairResult) Text(out io.Writer) error {
	var lines []string
	say := func(verb, object string) {
		if r.DryRun {
			lines = append(lines, "Would "+verb+" "+object)
		} else {
			lines = append(lines, strings.ToUpper(verb[:1])+verb[1:]+"d "+object)
		}
	}
	for _, change := range r.Changes {
		say(change.Action, change.Kind+" "+change.Name)
	}
	if r.RequeuedCSRs > 0 {
		say("requeue", plural(r.RequeuedCSRs, "Pending CSR")+" for the controller manager to decide on")
	}
	switch {
	case r.Error != nil:
	case r.Verified && len(lines) == 0:
		lines = append(lines, "Nothing to do: the API server already allows what kubeadm's bindings are for")
	case r.Verified:
		lines = append(lines, "Verified: the API server allows what kubeadm's bindings are for")
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, "[cluster-repair]", line); err != nil {
			return err
		}
	}
	return nil
}
