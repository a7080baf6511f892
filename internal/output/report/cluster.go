package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// ClusterStatus prints the status for people. The explanations come last, so that they stay on the screen after a long
// table.
func ClusterStatus(out io.Writer, s api.ClusterStatus) error {
	buffered := bufio.NewWriter(out) // the table writes cell by cell
	table := tabwriter.NewWriter(buffered, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tROTATION\tEXPIRES\tEXPIRES AFTER RESTART\tREPORTED\tIF POWERED OFF\tPROTECTED\tFINDINGS")
	for _, node := range s.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", api.Line(node.Name), node.State,
			rotationCell(node), timeCell(node.Expires, s.Time), timeCell(node.NextStartExpires, s.Time),
			timeCell(node.Reported, s.Time), offCell(node, s.Time), yesNo(node.Protected), findingsCell(node))
	}
	if explained := slices.Concat(s.Findings, nodeFindings(s)); len(explained) > 0 {
		fmt.Fprintln(table)
		Findings(table, explained)
	}
	fmt.Fprintf(table, "\n%s: %d error, %d warning, %d unknown, %d healthy\n",
		api.Plural(len(s.Nodes), "node"), s.Summary.Error, s.Summary.Warning, s.Summary.Unknown, s.Summary.Healthy)
	writeSafety(table, s)
	return cmp.Or(table.Flush(), buffered.Flush())
}

// writeSafety ends the output with the answer, after the details that belong to it.
func writeSafety(out io.Writer, s api.ClusterStatus) {
	first, date := s.FirstLimit, ""
	if first != nil {
		date = first.Time.UTC().Format(time.DateOnly)
		place := "the node " + first.Node
		if first.File != "" {
			place = first.File + " on " + place
		}
		fmt.Fprintln(out, api.Line(fmt.Sprintf("The first known deadline is %s. It concerns %s.", date, place)))
		writeRemedy(out, "  ", first.NextStep)
	}
	if s.ProtectedNodes < s.AllNodes {
		fmt.Fprintln(out, "To protect a node, and make it report here, run this on the node:  kubeadm-finalize install")
	}
	var answer string
	switch {
	case first != nil && first.Time.Before(s.Time):
		answer = fmt.Sprintf("Not safe since %s, the date on which %s.", date, first.Event())
	case s.SafeUntil != nil:
		answer = fmt.Sprintf("Safe until %s, when %s.", date, first.Event())
	case s.AllNodes == 0:
		answer = "It is not known until when the cluster is safe, because no node was found."
	default:
		answer = fmt.Sprintf("It is not known until when the cluster is safe, because there is no recent and complete report from %s.", api.SomeOf(s.LimitUnknown, "node"))
	}
	verb := "are"
	if s.AllNodes == 1 {
		verb = "is"
	}
	fmt.Fprintf(out, "%s %d of %s %s protected.\n", api.Line(answer), s.ProtectedNodes, api.Plural(s.AllNodes, "node"), verb)
}

// NodeNames prints the nodes as "kubectl get -o name" does.
func NodeNames(out io.Writer, s api.ClusterStatus) error {
	buffered := bufio.NewWriter(out)
	for _, node := range s.Nodes {
		fmt.Fprintln(buffered, "node/"+api.Line(node.Name))
	}
	return buffered.Flush()
}

func offCell(n api.ClusterNode, now time.Time) string {
	switch deadline := n.Deadline().UTC(); {
	case deadline.IsZero():
		return "-"
	case deadline.Before(now):
		return "needs help"
	case n.ReturnsUntil.IsZero():
		return "power on before " + deadline.Format(time.DateOnly)
	default:
		return "returns until " + deadline.Format(time.DateOnly)
	}
}

func timeCell(t, now time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return api.Relative(t, now)
}

func rotationCell(n api.ClusterNode) string {
	switch {
	case n.Rotation == nil:
		return "-"
	case *n.Rotation:
		return "on"
	}
	return "off"
}

func findingsCell(n api.ClusterNode) string {
	var codes []string
	for _, finding := range n.Findings {
		codes = append(codes, string(finding.Code))
	}
	if len(codes) == 0 {
		return "-"
	}
	return strings.Join(slices.Compact(codes), ",")
}

// nodeFindings returns one finding for each code, taken from the worst node that has it. It skips a code that a
// cluster-wide finding already explains.
func nodeFindings(s api.ClusterStatus) []api.Finding {
	var examples []api.Finding
	nodes := map[api.Code][]string{}
	for _, node := range s.Nodes {
		for _, finding := range node.Findings {
			if slices.ContainsFunc(s.Findings, func(f api.Finding) bool { return f.Code == finding.Code }) {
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
			examples[i].Message += "; also on " + api.SomeOf(names[1:], "node")
		}
	}
	api.SortFindings(examples)
	return examples
}

// ClusterRepair says what was done, or would be.
func ClusterRepair(say func(phase, text string), r api.ClusterRepair) {
	const phase = "cluster-repair"
	for _, change := range r.Changes {
		say(phase, done(change.Action, change.Kind+" "+change.Name, r.DryRun))
	}
	if r.RequeuedCSRs > 0 {
		say(phase, done("requeue", api.Plural(r.RequeuedCSRs, "Pending CSR")+" for the controller manager to approve", r.DryRun))
	}
	switch {
	case r.Error != nil || !r.Verified:
	case len(r.Changes)+r.RequeuedCSRs == 0:
		say(phase, "Nothing to do: the permissions of kubeadm's ClusterRoleBindings are already in effect")
	default:
		say(phase, "Verified: the permissions of kubeadm's ClusterRoleBindings are in effect")
	}
}
