//go:build e2e || soak

package e2e

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// verdict is what a run must come to. The zero value leaves the case out.
type verdict int

const (
	mended     verdict = iota + 1 // exit 0 and a sound node
	working                       // exit 0, proven, and a kubelet that starts; for a phase that does part of the job
	leftAlone                     // exit 0, no write, no restart, and a kubelet that starts
	turnedDown                    // exit 1, a remedy, no change and no restart
)

// In a state's args these stand for the node's name and its API server.
const thisNode, thisServer = "<node>", "<server>"

// nodeState is a state that a node can be found in, and what must become of it.
type nodeState struct {
	name  string
	quick bool // its first case runs in CI
	// on and off are the verdicts with rotation on and off.
	on, off verdict
	damage  damage
	// stopped keeps the kubelet down, where it would otherwise change the state before the tool sees it.
	stopped bool
	args    []string // "run" by default
	certDir string

	finding string // that status must report
	says    string // in the run's output
	csrs    int    // that the tool makes
	check   func(t *testing.T, n *lab.Node)
}

// runStates runs either the quick cases or all the others, on the nodes.
func runStates(quick bool, states []nodeState, nodes ...*lab.Node) {
	var cases lab.Subtests
	for _, state := range states {
		if state.on != 0 && state.quick == quick {
			cases.Add(state.name+"/on", func(t *testing.T, n *lab.Node) { state.run(t, n, true, state.on) })
		}
		if state.off != 0 && (state.quick && state.on == 0) == quick {
			cases.Add(state.name+"/off", func(t *testing.T, n *lab.Node) { state.run(t, n, false, state.off) })
		}
	}
	cases.Run(nodes...)
}

func (s nodeState) run(t *testing.T, n *lab.Node, rotation bool, want verdict) {
	args := s.commandLine(n)
	n.SetRotation(rotation)
	if s.damage != nil {
		s.damage(n)
	}
	// Until the kubelet starts, any write is the tool's.
	wantNoWrite(n, func() {
		if status := askTool(n, "status"); s.finding != "" && want != leftAlone {
			answerOf(status.WantExit(2)).wantFinding(t, s.finding)
		}
		n.Finalize(append(slices.Clone(args), "--dry-run")...)
	})
	if n.KubeletPID() != "0" {
		t.Fatal("status or --dry-run started the kubelet")
	}
	if s.csrs > 0 {
		wantToolCSRs(n, 0)
	}
	if !s.stopped {
		startAndSettle(n)
	}

	before, restarts := n.Mark(), countRestarts(n)
	result := askTool(n, args...).WantOutput(s.says)
	answer := answerOf(result)
	if answer.Restarted && want != leftAlone && want != turnedDown {
		restarts.want(1)
	} else {
		restarts.want(0)
	}
	wantToolCSRs(n, s.csrs)
	if want == turnedDown {
		result.WantExit(1)
		failOn(t, before.Unchanged())
		if answer.Error.Remedy == "" {
			t.Error("the refusal names no next step")
		}
		return
	}

	result.WantExit(0)
	if (answer.Restarted || want == working) && !answer.Verified {
		t.Error("the run exits 0 without proof")
	}
	switch want {
	case leftAlone:
		failOn(t, before.Untouched())
		failOn(t, n.Heartbeat())
	case working:
		wantKubeletStarts(n)
	default:
		wantAtRest(n)
		failOn(t, n.Sound(lab.Soundness{Form: formFor(rotation), CertDir: s.certDir}))
	}
	if s.check != nil {
		s.check(t, n)
	}
}

func (s nodeState) commandLine(n *lab.Node) []string {
	config := loadKubeletConf(n)
	server := config.Clusters[config.Contexts[config.CurrentContext].Cluster].Server
	line := cmp.Or(strings.Join(s.args, " "), "run")
	return strings.Fields(strings.NewReplacer(thisNode, n.Name, thisServer, server).Replace(line))
}

func wantGone(paths ...string) func(*testing.T, *lab.Node) {
	return func(t *testing.T, n *lab.Node) {
		for _, path := range paths {
			if n.Exists(path) {
				t.Errorf("%s is still there", path)
			}
		}
	}
}
