//go:build e2e || soak

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	ownStateDir = "/var/lib/kubeadm-finalize"
	nodeKeyDir  = "/var/lib/kubelet/kubeadm-finalize"
)

// toolAnswer holds the fields of "status -o json" and "run -o json" that the scenarios look at.
type toolAnswer struct {
	Healthy, Changed, Restarted, Verified bool
	Server                                struct{ ClockSkewSeconds int }
	Findings                              []struct{ Code string }
	Error                                 struct{ Message, Remedy string }
}

func answerOf(result lab.Result) (answer toolAnswer) {
	result.Decode(&answer)
	return answer
}

func askTool(n *lab.Node, args ...string) lab.Result {
	n.T().Helper()
	return n.Finalize(slices.Concat(args, []string{"-o", "json"})...)
}

func (a toolAnswer) has(code string) bool {
	return slices.ContainsFunc(a.Findings, func(finding struct{ Code string }) bool { return finding.Code == code })
}

func (a toolAnswer) wantFinding(t testing.TB, code string) {
	t.Helper()
	if !a.has(code) {
		t.Errorf("want the finding %s, got %v", code, a.Findings)
	}
}

func failOn(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// toolCSRs lists the node's requests but for those with a name that the kubelet gives its own.
func toolCSRs(n *lab.Node) []lab.CSR {
	n.T().Helper()
	return slices.DeleteFunc(n.CSRs(), func(csr lab.CSR) bool {
		return strings.HasPrefix(csr.Name, "csr-") || strings.HasPrefix(csr.Name, "node-csr-")
	})
}

func wantToolCSRs(n *lab.Node, want int) []lab.CSR {
	n.T().Helper()
	csrs := toolCSRs(n)
	if len(csrs) != want {
		n.T().Fatalf("the tool made %d CSRs, not %d: %v", len(csrs), want, csrs)
	}
	return csrs
}

// restartCount counts the kubelet's restarts from the moment that it was made.
type restartCount struct {
	node   *lab.Node
	before int
}

func countRestarts(n *lab.Node) restartCount { return restartCount{n, n.Restarts()} }

func (c restartCount) sofar() int { return c.node.Restarts() - c.before }

func (c restartCount) want(want int) {
	c.node.T().Helper()
	if got := c.sofar(); got != want {
		c.node.T().Errorf("the kubelet was restarted %d times, not %d", got, want)
	}
}

func startAndSettle(n *lab.Node) {
	n.T().Helper()
	n.RestartKubelet()
	n.WaitKubeletSettled()
}

// wantKubeletStarts asks less than a sound node: only that the kubelet gets into the cluster from these files.
func wantKubeletStarts(n *lab.Node) {
	n.T().Helper()
	n.RestartKubelet()
	failOn(n.T(), n.Heartbeat())
}

// wantNoWrite requires that nothing of the kubelet's or the tool's is written while the commands run.
func wantNoWrite(n *lab.Node, commands func()) {
	n.T().Helper()
	paths := []string{"/etc/kubernetes", lab.CertDir, movedCertDir, ownStateDir, nodeKeyDir}
	before := n.OnDisk(paths...)
	commands()
	if touched := before.Touched(n.OnDisk(paths...)); len(touched) > 0 {
		n.T().Errorf("files were touched: %v", touched)
	}
}

// wantAtRest requires that status is content and that one more run does nothing.
func wantAtRest(n *lab.Node) {
	n.T().Helper()
	pid := n.KubeletPID()
	wantNoWrite(n, func() {
		n.Finalize("status").WantExit(0)
		n.Finalize("run").WantExit(0)
	})
	if n.KubeletPID() != pid {
		n.T().Error("a second run restarted the kubelet")
	}
}

func formFor(rotation bool) lab.Form {
	if rotation {
		return lab.Pointer
	}
	return lab.Embedded
}
