//go:build soak

package e2e

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const shortSigning = 150 * time.Second

// awaitSuccessor returns the next certificate in kubelet.conf.
func awaitSuccessor(t *testing.T, n *lab.Node, old *x509.Certificate) (next *x509.Certificate) {
	t.Helper()
	lab.Eventually(t, 2*shortSigning, func() error {
		if next = n.Embedded(); next.Equal(old) {
			return errors.New("the certificate has not been replaced")
		}
		return nil
	})
	t.Logf("replaced %v before its end", time.Until(old.NotAfter).Round(time.Second))
	return next
}

// TestShortCertificates has two scenarios that mostly wait, so they wait together.
func TestShortCertificates(t *testing.T) {
	c := lab.Private(t, lab.Options{Signing: shortSigning, SkipPhases: []string{"kubelet-finalize"}})
	cp := c.ControlPlane(t)
	fromInit := cp.Embedded()
	cp.Exec(shareHook(c, "post-init"), "--config", "/root/kubeadm.yaml", "--timeout", "6m").WantExit(0).WantOutput(pivotLine, "Proven")
	cp.WaitReady()
	if cp.Stored().Equal(fromInit) {
		t.Fatal("the hook did not wait for the kubelet's own certificate")
	}
	finalized, pid := cp.Snapshot(lab.CertDir), cp.KubeletPID()

	outliveThreeCertificates(t, c.Worker(t))

	written := slices.DeleteFunc(finalized.Changes(cp.Snapshot(lab.CertDir)), func(path string) bool {
		return !strings.Contains(path, "/kubelet-client-2")
	})
	t.Logf("the control plane's kubelet rotated %d times", len(written))
	if len(written) < 2 || cp.KubeletPID() != pid {
		t.Errorf("want two rotations by process %s, got %v and process %s", pid, written, cp.KubeletPID())
	}
	insist(t, cp.Sound(lab.Soundness{Lasts: time.Second}))
}

// outliveThreeCertificates leaves a node with rotation off to the timer.
func outliveThreeCertificates(t *testing.T, n *lab.Node) {
	n.StopKubelet()
	n.SetRotation(false)
	n.Remove(lab.CertDir + "/kubelet-client*")
	n.Write(healingOptions, fmt.Appendf(nil, "KUBEADM_FINALIZE_ARGS=--renew-before=%v\n", shortSigning/2), 0o644)
	n.Write(unitFolder+healingTimer+".d/fast.conf", []byte("[Timer]\nOnCalendar=\nOnCalendar=*:*:0/10\nRandomizedDelaySec=2\nAccuracySec=1\n"), 0o644)
	installHealingUnits(n)
	n.Embed(n.Mint(0, shortSigning))
	n.RestartKubelet()
	n.Must("systemctl", "enable", "--now", healingTimer)

	cert, third := n.Embedded(), time.Time{}
	for range 3 {
		third = cert.NotAfter
		if cert = awaitSuccessor(t, n, cert); time.Now().After(third) {
			t.Fatalf("a certificate ended before it was replaced: %v", toolJournal(n, healingService))
		}
	}
	for time.Now().Before(third) {
		insist(t, n.Heartbeat())
	}
	n.Must("systemctl", "stop", healingTimer)
	n.Must("systemctl", "start", healingService) // waits for a run that is under way
	insist(t, n.Sound(lab.Soundness{Form: lab.Embedded, Lasts: time.Second}))
	// At most five renewals fit into this test, against some thirty runs.
	if csrs := n.CSRs(); len(csrs) > 5 {
		t.Errorf("too many requests: %+v", csrs)
	}
}

// At boot the API server is down until this very kubelet starts it.
func TestPreStartWithTheCAKey(t *testing.T) {
	n := lab.Shared(t).ControlPlane(t)
	installPreStartHook(n)
	expired := n.Mint(-400*lab.Day, lab.Year)
	n.PowerOff()
	n.Store(expired)

	n.PowerOn()
	n.WaitReady()
	toolJournal(n, "kubelet").WantOutput("Getting a certificate from the CA key")
	n.WantSound(lab.Pointer)
}
