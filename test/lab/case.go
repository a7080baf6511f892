package lab

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

// Outcome is what the judge expects of a run.
type Outcome int

const (
	// Repaired is exit 0 and a sound node.
	Repaired Outcome = iota
	// Untouched is Repaired with no file changed and no restart.
	Untouched
	// Refused is exit 1 with no file changed.
	Refused
)

// Case breaks a node, runs the tool once, and has the judge look at the result.
type Case struct {
	Name string
	// ControlPlane picks the node "cp", which holds the CA key, over a worker.
	ControlPlane bool
	// Damage is done while the kubelet is stopped. Then the kubelet is started, unless LeaveStopped is set.
	Damage       func(n *Node)
	LeaveStopped bool
	// Args is the tool's command line: "run" by default.
	Args   []string
	Expect Outcome
	// Form, CertDir and Lasts are as in Soundness.
	Form    Form
	CertDir string
	Lasts   time.Duration
	// Check makes further assertions once the judge is content.
	Check func(t *testing.T, n *Node, result Result)
}

// Run runs each case as a subtest. LAB_TOOL=kubeadm puts kubeadm's own phase in the
// tool's place, and LAB_TOOL=none nothing at all, to show what the judge makes of those.
func (c *Cluster) Run(t *testing.T, cases []Case) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.Name, func(t *testing.T) {
			cluster := c
			if c.owner == nil {
				cluster = Shared(t) // an earlier case may have ruined it
			}
			take := cluster.Worker
			if tc.ControlPlane {
				take = cluster.ControlPlane
			}
			tc.run(t, take(t))
		})
	}
}

func (tc Case) run(t *testing.T, n *Node) {
	n.StopKubelet()
	if tc.Damage != nil {
		tc.Damage(n)
	}
	if !tc.LeaveStopped {
		n.RestartKubelet()
		n.WaitKubeletSettled()
	}
	before := n.Mark()
	result := tc.runTool(n)
	check(t, tc.judge(n, before, result))
	if tc.Check != nil {
		tc.Check(t, n, result)
	}
}

func (tc Case) runTool(n *Node) Result {
	switch tool := os.Getenv("LAB_TOOL"); tool {
	case "":
		if tc.Args == nil {
			return n.Finalize("run")
		}
		return n.Finalize(tc.Args...)
	case "kubeadm":
		// kubeadm at its best: as usually typed, the phase stops on a worker, whose PKI it takes for a broken external CA.
		n.Write("/root/finalize.yaml", fmt.Appendf(nil,
			"apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\ncertificatesDir: /none\nkubernetesVersion: %s\n",
			n.Must("kubeadm", "version", "-o", "short")), 0o600)
		return n.Exec("kubeadm", "init", "phase", "kubelet-finalize", "all", "--config", "/root/finalize.yaml")
	case "none":
		return n.Exec("true")
	default:
		n.t.Fatalf("LAB_TOOL is %q, not kubeadm or none", tool)
		return Result{}
	}
}

func (tc Case) judge(n *Node, before Mark, result Result) error {
	wantExit, verdict := 0, error(nil)
	switch tc.Expect {
	case Refused:
		wantExit, verdict = 1, before.Unchanged()
	case Untouched:
		verdict = before.Untouched()
	}
	if tc.Expect != Refused && verdict == nil {
		verdict = n.Sound(Soundness{Form: tc.Form, CertDir: tc.CertDir, Lasts: tc.Lasts})
	}
	if result.Exit != wantExit {
		return errors.Join(verdict, fmt.Errorf("the exit code is %d, not %d", result.Exit, wantExit))
	}
	return verdict
}
