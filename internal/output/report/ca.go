package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// CAStatus prints the CAs, the control-plane nodes, the workers that are behind, and what to do.
func CAStatus(out io.Writer, status api.CAStatus, now time.Time) error {
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, "CA\tSUBJECT\tEXPIRES\tSIGNS\tSHA-256 FINGERPRINT")
	for _, ca := range status.CAs {
		fmt.Fprintf(columns, "%s\t%s\t%s (%s)\t%s\t%s\n", ca.Name, api.Clip(ca.Subject), ca.Expires.Format(time.DateOnly), api.Relative(ca.Expires, now), yesNo(ca.Signs), ca.Fingerprint)
	}
	if status.Stage != api.StageNone || status.Unfinished {
		fmt.Fprintf(columns, "\nRotation: this node is at stage %d of %d, %q", status.Stage, api.StageFinish, status.Stage)
		if status.Unfinished {
			fmt.Fprint(columns, ", and has not finished that stage")
		}
		fmt.Fprintln(columns)
		if status.Stage == api.StageRetire {
			fmt.Fprintf(columns, "The stage %q deletes the old keys, and cannot be undone.\n", api.StageFinish)
		}
	}
	upToDate := 0
	for i, node := range status.Nodes {
		if i == 0 {
			fmt.Fprintln(columns, "\nNODE\tROLE\tREPORTING\tSTAGE\tBEHIND")
		}
		role, stage, behind := "worker", "-", api.Line(cmp.Or(node.Behind, "no"))
		switch {
		case node.ControlPlane:
			role, stage = "control-plane", node.Stage.String()
		case node.Behind == "":
			upToDate++
			continue
		case !node.Ready && node.ReturnsUntil.After(now):
			behind += "; its recovery token is valid until " + node.ReturnsUntil.Format(time.DateOnly)
		case !node.Ready:
			behind += "; it has no recovery token"
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\n", api.Line(node.Name), role, yesNo(node.Ready), stage, behind)
	}
	if upToDate > 0 {
		fmt.Fprintf(columns, "Not behind: %s\n", api.Plural(upToDate, "worker"))
	}
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(columns, "\n%s:\n", title)
		}
		for _, line := range lines {
			fmt.Fprintf(columns, "  %s\n", api.Line(line))
		}
	}
	var others []string
	for _, node := range status.Nodes {
		for _, name := range node.OtherCAs {
			others = append(others, fmt.Sprintf("%s trusts %q", node.Name, api.Clip(name)))
		}
	}
	list("These nodes also trust a CA that the cluster does not use", others)
	list("These pods may trust only the previous CA certificate", status.OldPods)
	list("These kubeconfigs on this node trust only the previous CA certificate", status.OldCopies)
	list("These objects have a caBundle with only the previous CA certificate", status.OldBundles)
	list("The next stage is blocked, because", status.Waiting)
	list("With --confirm, you confirm that", status.ToConfirm)
	switch {
	case status.Next != "":
		list("Next", strings.Split(status.Next, "\n"))
	case status.Error == nil:
		fmt.Fprintln(columns, "\nNothing to do")
	}
	return columns.Flush()
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
