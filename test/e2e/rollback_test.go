//go:build e2e

package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestRollback(t *testing.T) {
	worker := lab.Shared(t).Worker(t)
	wantRefusal := func(n *lab.Node, why string) {
		before := n.Mark()
		n.Finalize("rollback").WantExit(1).WantOutput(why)
		failOn(n.T(), before.Untouched())
	}

	worker.Subtest("restores", func(t *testing.T, n *lab.Node) {
		wantRefusal(n, "no backup")
		n.Embed(goodPair(n))
		before := n.Mark()
		n.Finalize("run").WantExit(0)
		wantNoWrite(n, func() {
			n.Finalize("rollback", "--list").WantExit(0).WantOutput(lab.KubeletConf)
			n.Finalize("rollback", "--dry-run").WantExit(0).WantOutput(lab.KubeletConf)
		})
		restarts := countRestarts(n)
		if !answerOf(askTool(n, "rollback").WantExit(0)).Verified {
			t.Error("the rollback is not proven")
		}
		n.Finalize("run", "--unattended").WantExit(0) // a timer must not take it back
		restarts.want(1)
		failOn(t, errors.Join(before.Unchanged(), n.Heartbeat()))
	})

	worker.Subtest("not-over-a-rotation", func(t *testing.T, n *lab.Node) {
		inTurn(inStore(expiredPair), inKubeconfig(dyingPair))(n)
		n.Finalize(subPhase("remove-expired-cert")...).WantExit(0)
		lab.Eventually(t, 2*time.Minute, func() error {
			return n.Exec("openssl", "x509", "-checkend", "2592000", "-in", lab.Current).Err()
		})
		wantRefusal(n, "rotation")
	})

	// The node was Ready with these files, but its kubelet would not start from them.
	worker.Subtest("not-to-an-expired-certificate", func(_ *testing.T, n *lab.Node) {
		wantKubeletStarts(n)
		n.Embed(expiredPair(n))
		n.Finalize("run").WantExit(0)
		wantRefusal(n, "expired")
	})

	worker.Subtest("after-a-failed-proof", func(t *testing.T, n *lab.Node) {
		n.Embed(goodPair(n))
		startOnlyIfEmbedded(n)
		wantKubeletStarts(n)
		before := n.Mark()
		n.Finalize("run").WantExit(1).WantOutput("restored")
		failOn(t, errors.Join(before.Unchanged(), n.Heartbeat()))
	})

	worker.Subtest("not-after-a-failed-proof-to-a-dead-state", func(_ *testing.T, n *lab.Node) {
		n.Embed(expiredPair(n))
		allow := startOnlyIfEmbedded(n)
		n.Finalize("run").WantExit(3)
		allow()
		n.Finalize("run").WantExit(0)
		n.WantSound(lab.Pointer)
	})
}

// startOnlyIfEmbedded makes the kubelet fail on a repaired kubelet.conf, for a reason that the tool cannot foresee.
func startOnlyIfEmbedded(n *lab.Node) (lift func()) {
	return addDropIn(n, "ExecStartPre=/bin/grep -q client-certificate-data "+lab.KubeletConf)
}
