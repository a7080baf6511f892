package status

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func textOf(f *testcluster.Fixture) string {
	var out strings.Builder
	f.Must(report.ClusterStatus(&out, statusOf(f)))
	return out.String()
}

func TestText(t *testing.T) {
	f := testcluster.New(t)
	for _, name := range []string{"w1", "w2", "w3", "w4", "w5"} {
		f.Node(name, "True", 0)
	}
	due := api.ReportedFinding{Code: "RenewalDue", Severity: api.Warning, Message: "it is due"}
	rotationOff := testcluster.Lasting(5*testpki.Day, due)
	rotationOff.Rotation = new(false)
	f.Publish("w1", testcluster.Lasting(200*testpki.Day), 0)
	f.Publish("w2", testcluster.Lasting(9*testpki.Day, due), 0)
	f.Publish("w3", rotationOff, 0)
	f.Unbind(testcluster.RotationBinding)
	f.CSR("w4", time.Hour)
	const want = `NODE   STATE     ROTATION   EXPIRES   EXPIRES AFTER RESTART   REPORTED   IF POWERED OFF               PROTECTED   FINDINGS
w4     error     -          -         -                       -          -                            no          RotationNotAuthorized
w3     warning   off        in 5d     in 5d                   0s ago     power on before 2026-06-06   no          RenewalDue
w2     warning   on         in 9d     in 9d                   0s ago     power on before 2026-06-10   no          RenewalDue
w5     unknown   -          -         -                       -          -                            no          -
w1     healthy   on         in 200d   in 200d                 0s ago     power on before 2026-12-18   no          -

error RotationNotAuthorized: no binding allows the nodes' renewal CSRs to be approved, so no kubelet can rotate its certificate: 1 CSR from w4
  to fix it: kubeadm-finalize cluster repair
warning RenewalDue: on w3, it is due; also on w2
  to fix it: kubeadm-finalize run

5 nodes: 1 error, 2 warning, 1 unknown, 1 healthy
To protect a node, and make it report here, run this on the node:  kubeadm-finalize install
It is not known until when the cluster is safe, because there is no recent and complete report from w1, w2, w3 and 2 more nodes. 0 of 5 nodes are protected.
`
	if diff := cmp.Diff(want, textOf(f)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatANodeWritesStaysText(t *testing.T) {
	f := testcluster.New(t)
	f.Node("w1", "True", 0)
	f.Publish("w1", testcluster.Lasting(testpki.Day, anError), 0)
	const odd = `x\u001b[2J\nforged\tline`
	f.Annotate("w1", `{"findings":[{"code":"`+odd+`","severity":"`+odd+`","message":"`+odd+`","remedy":"its own advice"}]}`)
	halt := turns.Halt{Namespace: defaultNamespace, Node: "x\nforged"}.Lease()
	halt.Annotations[api.Domain+"/reason"] = "\x1b[2J"
	f.Add(halt)
	text := textOf(f)
	if strings.ContainsAny(text, "\x1b\t") || strings.Contains(text, "\nforged") || strings.Contains(text, "its own advice") ||
		!strings.Contains(text, `x\x1b[2J\nforged\tline`) {
		t.Errorf("the output is\n%s", text)
	}
}
