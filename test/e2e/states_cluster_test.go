//go:build e2e

package e2e

import (
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestUnapprovedRequest(t *testing.T) {
	worker := lab.Shared(t).Worker(t)
	worker.Cluster.StopApprovingRenewals()

	worker.Subtest("approved-by-hand", func(_ *testing.T, n *lab.Node) {
		n.Cluster.Kubectl("certificate", "approve", leaveCSRPending(n).Name)
		n.Finalize("run").WantExit(0)
		wantToolCSRs(n, 1)
		n.WantSound(lab.Embedded)
	})

	// Neither a later run nor another source may overrule whoever said no.
	worker.Subtest("denied", func(t *testing.T, n *lab.Node) {
		inTurn(noRotation, noStore, inKubeconfig(dyingPair), bootstrapFile)(n)
		before := n.Mark()
		first := inBackground(n, "run")
		n.Cluster.Kubectl("certificate", "deny", awaitPendingCSR(n).Name)
		first().WantExit(1).WantOutput("denied")
		n.Finalize("run").WantExit(1).WantOutput("denied")
		failOn(t, before.Untouched())
		wantToolCSRs(n, 1)
	})
}

func TestAPIServerDown(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Embed(expiredPair(n))
	const rule = " OUTPUT -p tcp --dport 6443 -j REJECT --reject-with tcp-reset"
	n.Shell("iptables -A" + rule).WantExit(0)
	t.Cleanup(func() { n.Shell("iptables -D" + rule) }) // gone already, unless the test failed
	restarts := countRestarts(n)

	if answer := answerOf(askTool(n, "run").WantExit(3)); !answer.Changed || answer.Verified {
		t.Errorf("want a change without proof, got %+v", answer)
	}
	n.Finalize("run").WantExit(3)
	n.Shell("iptables -D" + rule).WantExit(0)
	if !answerOf(askTool(n, "run").WantExit(0)).Verified {
		t.Error("the run after the server's return proves nothing")
	}
	restarts.want(1)
	wantAtRest(n)
	n.WantSound(lab.Pointer)
}
