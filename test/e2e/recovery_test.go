//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestAnExpiredWorkerComesBackByItself(t *testing.T) {
	c := lab.Shared(t)
	n, cp := c.Worker(t), c.Node("cp")
	wantNothing := func() {
		t.Helper()
		if left := recoveryObjects(c); left != nil {
			t.Fatalf("the cluster holds %q", left)
		}
	}
	manageRecovery(c, "sync").WantExit(1).WantOutput("not enabled")
	manageRecovery(c, "enable", "--dry-run").WantExit(0).WantOutput("Would create RecoveryToken", "New risk")
	cp.Finalize("run", "--unattended").WantExit(0)
	wantNothing()

	t.Cleanup(func() { manageRecovery(c, "disable") })
	manageRecovery(c, "enable").WantExit(0).WantOutput(`for node "` + n.Name)
	kubelet := n.KubeletPID()
	token := protectAndEnrol(n)
	if n.KubeletPID() != kubelet {
		t.Error("taking a token has restarted the kubelet")
	}
	cp.Finalize("run", "--unattended").WantExit(0).WantOutput("Workers that hold a token: 1 of 1")
	cp.Finalize("cluster", "status", n.Name, asAdministrator).WantOutput("returns until " + time.Now().UTC().Add(5*lab.Year).Format("2006-01"))

	bootExpired(n)
	n.WaitReady()
	if log := toolJournal(n, "kubelet").WantOutput("from the recovery token "+token.id(), "The kubelet will now start"); strings.Contains(log.Stdout, "error:") {
		t.Errorf("the hook has logged an error: %v", log)
	}
	if csrs := n.CSRs(); len(csrs) != 1 || !csrs[0].Issued {
		t.Errorf("its CSRs are %+v", csrs)
	}
	c.TryKubectl("get", "events", "--field-selector=reason=CredentialRecovered,involvedObject.name="+n.Name).WantOutput(token.id())
	n.WantSound(lab.Pointer)
	token.wantSecret()

	manageRecovery(c, "disable").WantExit(0)
	wantNothing()
	runUnattended(n, "0").WantOutput(`Removed "` + recoveryFile)
}

func TestTheTokenFileReachesTheHook(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Must(lab.Binary, "install")
	n.Write(healingOptions, []byte("KUBEADM_FINALIZE_RUN_ARGS=--token-file /etc/not-there\n"), 0o644)
	makeOldEmbedded(n)
	runUnattended(n, "0")

	n.Write("/etc/kubeadm-finalize/token", []byte(lab.Token+"\r\n"), 0o600)
	bootExpired(n)
	n.WaitReady()
	toolJournal(n, "kubelet").WantOutput("Getting a certificate from the given token")
	n.WantSound(lab.Pointer)
}
