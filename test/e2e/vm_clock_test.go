//go:build soak

package e2e

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// An emulated processor needs longer than the default allows.
var slowRunWithToken = []string{"run", "--token", lab.Token, "--timeout", "5m"}

// TestVMClock has the tool, the kubelet and systemd share a clock that is wrong. The cases follow
// each other on one machine, as it takes minutes to make, and each leaves it sound.
func TestVMClock(t *testing.T) {
	cluster := lab.Shared(t)
	oldCA := backdateCluster(cluster.ControlPlane(t))
	vm := cluster.VM(t)
	trustOnly(vm, oldCA.CertPEM())

	run := func(name string, test func(t *testing.T, n *lab.Node)) {
		t.Run(name, func(t *testing.T) {
			n := vm.LendTo(t)
			n.StopKubelet()
			n.SetClock(0)
			n.Shell("rm -rf /etc/kubernetes/pki/ca.key " + ownStateDir).WantExit(0)
			n.SetRotation(true)
			n.Store(goodPair(n))
			namingFiles(lab.Current, lab.Current)(n)
			test(t, n)
		})
	}
	run("boot-in-1970", bootIn1970)
	run("a-year-ahead", aYearAhead)
	for _, by := range []time.Duration{15 * time.Minute, -15 * time.Minute} {
		name := by.String()
		run(name+"/token", func(t *testing.T, n *lab.Node) {
			inStore(expiredPair)(n)
			repairUnderSkew(t, n, by, lab.Pointer, slowRunWithToken...)
			wantToolCSRs(n, 1)
		})
		run(name+"/ca-key", func(t *testing.T, n *lab.Node) {
			inTurn(inStore(expiredPair), withCAKey)(n)
			repairUnderSkew(t, n, by, lab.Pointer, "run", "--timeout", "5m")
			wantToolCSRs(n, 0)
		})
		run(name+"/own-identity", func(t *testing.T, n *lab.Node) {
			inTurn(noRotation, noStore, inKubeconfig(dyingPair))(n)
			repairUnderSkew(t, n, by, lab.Embedded, "run", "--timeout", "5m")
			wantToolCSRs(n, 1)
		})
		run(name+"/set-right-before-the-proof", func(t *testing.T, n *lab.Node) { proveAfterStep(t, n, by) })
	}
}

// repairUnderSkew wants a proven repair by the wrong clock, which then also holds by the right one.
func repairUnderSkew(t *testing.T, n *lab.Node, by time.Duration, form lab.Form, args ...string) {
	n.SetClock(by)
	startAndSettle(n)
	status := answerOf(askTool(n, "status"))
	status.wantFinding(t, "ClockSkew")
	if reported := time.Duration(status.Server.ClockSkewSeconds) * time.Second; (reported + by).Abs() > 30*time.Second {
		t.Errorf("status says that the server is %v ahead", reported)
	}
	wantRestartAndProof(t, n, args...)
	wantIdle(t, n)
	n.WantSound(form)

	n.SetClock(0)
	failOn(t, n.Heartbeat())
	wantIdle(t, n)
	wantHealthy(n)
}

// proveAfterStep is a boot with a wrong hardware clock: the kubelet starts from a repair that
// is not proven yet, and then the time service steps the clock.
func proveAfterStep(t *testing.T, n *lab.Node, by time.Duration) {
	inTurn(inStore(expiredPair), withCAKey)(n)
	n.SetClock(by)
	n.Finalize("run", "--offline").WantExit(3)
	failOn(t, n.Heartbeat())
	n.WaitKubeletSettled()
	n.SetClock(0)
	failOn(t, n.Heartbeat())

	before := n.Mark()
	if !answerOf(askTool(n, "run", "--timeout", "5m").WantExit(0)).Verified {
		t.Error("the run exits 0 without proof")
	}
	failOn(t, before.Untouched())
	wantHealthy(n)
	n.WantSound(lab.Pointer)
}

// bootIn1970 is a machine whose clock battery is flat, and whose certificate expired while it was off.
// It has the CA key and the pre-start hook, so nothing but the clock keeps the tool from signing.
func bootIn1970(t *testing.T, n *lab.Node) {
	inTurn(inStore(expiredPair), withCAKey)(n)
	bootAndLoseNothing(t, n, time.Unix(0, 0))

	n.SetClock(0)
	answerOf(askTool(n, "status").WantExit(2)).wantFinding(t, "CertificateExpired")
	wantRestartAndProof(t, n, "run", "--timeout", "5m")
	wantStartsAboutNow(t, n.Stored())
	wantIdle(t, n)
	wantHealthy(n)
	n.WantSound(lab.Pointer)
}

// aYearAhead makes a good certificate look expired. It must still be there when the clock is right again.
func aYearAhead(t *testing.T, n *lab.Node) {
	withCAKey(n)
	good := n.Stored()
	bootAndLoseNothing(t, n, time.Now().Add(lab.Year))
	if answerOf(askTool(n, "status")).has("CertificateExpired") {
		t.Error("a good certificate is called expired")
	}

	n.SetClock(0)
	failOn(t, n.Heartbeat())
	n.WaitKubeletSettled()
	wantIdle(t, n)
	wantHealthy(n)
	if !n.Stored().Equal(good) {
		t.Error("the certificate has been replaced")
	}
	wantToolCSRs(n, 0)
	n.WantSound(lab.Pointer)
}

// bootAndLoseNothing boots at a time so wrong that the hook, the timer's service and a person's run must all refuse.
func bootAndLoseNothing(t *testing.T, n *lab.Node, clock time.Time) {
	const hook = unitFolder + "kubelet.service.d/20-kubeadm-finalize.conf"
	installHealingUnits(n)
	installPreStartHook(n)
	before := n.Snapshot()
	n.Must("sync")
	n.PowerOff()
	n.PowerOnAt(clock)
	if now := n.Clock(); now.Sub(clock).Abs() > 15*time.Minute {
		t.Fatalf("the node's clock says %v after a boot at %v", now, clock)
	}
	lab.Eventually(t, 5*time.Minute, func() error {
		if err := n.Shell(`[[ $(journalctl -b -o cat -u kubelet) == *"set this node's clock"* ]]`).Err(); err != nil {
			return fmt.Errorf("the pre-start hook has not blamed the clock: %w", err)
		}
		return nil
	})
	answerOf(askTool(n, "status").WantExit(2)).wantFinding(t, "ClockWrong")
	n.Finalize(slowRunWithToken...).WantExit(1).WantOutput("set this node's clock")
	runUnattended(n, "1").WantOutput("set this node's clock")
	if touched := before.Touched(n.Snapshot()); len(touched) > 0 {
		t.Errorf("files were touched: %v", touched)
	}
	wantToolCSRs(n, 0)

	// The hook would otherwise race the case's own run for the repair.
	n.Remove(hook)
	n.Must("systemctl", "daemon-reload")
}

func wantRestartAndProof(t *testing.T, n *lab.Node, args ...string) {
	t.Helper()
	pid := n.KubeletPID()
	if answer := answerOf(askTool(n, args...).WantExit(0)); !answer.Changed || !answer.Restarted || !answer.Verified || n.KubeletPID() == pid {
		t.Fatalf("want a change, a new kubelet and proof, got %+v", answer)
	}
}

// wantIdle requires that a run succeeds with no write and no restart.
func wantIdle(t *testing.T, n *lab.Node) {
	t.Helper()
	before := n.Mark()
	n.Finalize(slowRunWithToken...).WantExit(0)
	failOn(t, before.Untouched())
}

func wantStartsAboutNow(t *testing.T, cert *x509.Certificate) {
	t.Helper()
	if age := time.Since(cert.NotBefore); age < 0 || age > 2*time.Hour {
		t.Errorf("the certificate starts at %v", cert.NotBefore)
	}
}
