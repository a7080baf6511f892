package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

func (f *fixture) text() string {
	var out strings.Builder
	f.must(f.status().Text(&out))
	return out.String()
}

func TestText(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"w1", "w2", "w3", "w4", "w5"} {
		f.node(name, "True", 0)
	}
	due := ReportedFinding{"RenewalDue", diagnosis.Warning, "it is due"}
	rotationOff := lasting(5*day, due)
	rotationOff.Rotation = new(false)
	f.publish("w1", lasting(200*day), 0)
	f.publish("w2", lasting(9*day, due), 0)
	f.publish("w3", rotationOff, 0)
	f.unbind(rotationBinding)
	f.csr("w4", time.Hour)
	const want = `NODE   STATE     ROTATION   EXPIRES   NEXT START EXPIRES   FINDINGS
w4     error     -          -         -                    RotationNotAuthorized
w3     warning   off        in 5d     in 5d                RenewalDue
w2     warning   on         in 9d     in 9d                RenewalDue
w5     unknown   -          -         -                    -
w1     healthy   on         in 200d   in 200d              -

error RotationNotAuthorized: no binding lets nodes have their renewals approved, so no kubelet can rotate: 1 CSR from w4
  to fix it: kubeadm-finalize cluster repair
warning RenewalDue: on w3, it is due; also on w2
  to fix it: kubeadm-finalize run

5 nodes: 1 error, 2 warning, 1 unknown, 1 healthy
A node is unknown unless an agent reports on it. To install the agent:  kubectl apply -k manifests/base
`
	if diff := cmp.Diff(want, f.text()); diff != "" {
		t.Error(diff)
	}
}

func TestWhatANodeWritesStaysText(t *testing.T) {
	f := newFixture(t)
	f.node("w1", "True", 0)
	f.publish("w1", lasting(day, anError), 0)
	const odd = `x\u001b[2J\nforged\tline`
	f.annotate("w1", `{"findings":[{"code":"`+odd+`","severity":"`+odd+`","message":"`+odd+`","remedy":"its own advice"}]}`)
	halt := Halt{Namespace: defaultNamespace, Node: "x\nforged"}.Lease()
	halt.Annotations[haltReasonAnnotation] = "\x1b[2J"
	f.add(halt)
	text := f.text()
	if strings.ContainsAny(text, "\x1b\t") || strings.Contains(text, "\nforged") || strings.Contains(text, "its own advice") ||
		!strings.Contains(text, `x\x1b[2J\nforged\tline`) {
		t.Errorf("the output is\n%s", text)
	}
}
