//go:build soak

package e2e

import (
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestNoLoopBesideRotation finishes "kubeadm init", and then keeps running while the kubelet rotates every minute or so.
func TestNoLoopBesideRotation(t *testing.T) {
	const minRuns, minRotations = 30, 4
	n := lab.Private(t, lab.Options{Signing: 2 * time.Minute, SkipPhases: []string{"kubelet-finalize"}}).ControlPlane(t)
	n.Finalize("init", "phase", "kubelet-finalize", "all").WantExit(0)
	n.WaitReady()

	pid, seen, runs := n.KubeletPID(), map[string]bool{}, 0
	for deadline := time.Now().Add(15 * time.Minute); runs < minRuns || len(seen) <= minRotations; runs++ {
		if time.Now().After(deadline) {
			t.Fatalf("the kubelet has had only %d certificates", len(seen))
		}
		if result := n.Exec(lab.Binary, "run", "-o", "json").WantExit(0); answerOf(result).Changed {
			t.Fatalf("run %d changed the node: %v", runs, result)
		}
		// The kubelet removes the link for a moment when it rotates.
		if link := n.Exec("readlink", lab.Current); link.Exit == 0 {
			seen[link.Stdout] = true
		}
		time.Sleep(2 * time.Second)
	}
	t.Logf("%d runs over %d rotations", runs, len(seen)-1)
	if n.KubeletPID() != pid {
		t.Error("the kubelet was restarted")
	}
	wantToolCSRs(n, 0)
	failOn(t, n.Sound(lab.Soundness{Lasts: time.Second}))
}

// TestNoLoopOnFutileRenewal covers certificates that are due, and would be again after a renewal.
func TestNoLoopOnFutileRenewal(t *testing.T) {
	var cases lab.Subtests
	caEnd := time.Now().Add(5 * lab.Day)
	endingCA := func(n *lab.Node) {
		trustOnly(n, testpki.NewCA(testpki.Spec{Key: n.Cluster.CA().Key, NotAfter: caEnd}).CertPEM())
	}
	endsWithCA := func(n *lab.Node) testpki.Pair {
		return n.Cluster.CA().Issue(testpki.Node(n.Name, caEnd.Add(-lab.Year), caEnd))
	}

	for _, tc := range []struct {
		name     string
		rotation bool
		damage   damage
		flags    []string
		finding  string
		renews   bool // the first run may
	}{
		{"ca-ends/own-identity", false, inTurn(noStore, inKubeconfig(endsWithCA), endingCA), nil, "CAExpiring", false},
		{"ca-ends/ca-key", true, inTurn(inStore(expiredPair), endingCA, withCAKey), nil, "CAExpiring", true},
		{"ca-ends/ca-key-and-rotation-off", false, inTurn(inStore(expiredPair), endingCA, withCAKey), nil, "CAExpiring", true},
		{"renew-before-too-long", false, inKubeconfig(goodPair), []string{"--renew-before", "800d"}, "RenewBeforeTooLong", true},
	} {
		cases.Add(tc.name, func(t *testing.T, n *lab.Node) {
			n.SetRotation(tc.rotation)
			tc.damage(n)
			startAndSettle(n)
			run := append([]string{"run"}, tc.flags...)
			if tc.renews {
				n.Finalize(run...).WantExit(0)
			}
			csrs, restarts := len(toolCSRs(n)), countRestarts(n)
			wantNoWrite(n, func() {
				for range 5 {
					answerOf(askTool(n, run...).WantExit(0)).wantFinding(t, tc.finding)
				}
			})
			restarts.want(0)
			wantToolCSRs(n, csrs)
			failOn(t, n.Heartbeat())
		})
	}
	cases.Run(lab.Shared(t).Workers(t, 2)...)
}
