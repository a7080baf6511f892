package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	releasedToken = "abcdef.0123456789abcdef"
	otherCertDir  = "/srv/kubelet-pki"
	oldTokenPath  = otherCertDir + "/kubeadm-finalize-recovery.json"
)

// upgradedNode is healthy, and has the keys that e97c7d6 stored. Its kubelet has a --cert-dir of its own.
type upgradedNode struct {
	*testnode.Node
	t *testing.T
}

func newUpgradedNode(t *testing.T) upgradedNode {
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	t.Cleanup(server.Close)
	n := upgradedNode{testnode.New(t.TempDir(), ca, server.URL), t}
	n.join()
	n.Write("/var/lib/kubelet/kubeadm-finalize-installation", []byte("DD"))
	orFail(t, os.CopyFS(n.Path(ledger.Dir), os.DirFS(repositoryRoot+"/internal/host/ledger/testdata/e97c7d6")))
	n.Remove(ledger.Dir + "/journal.json")
	n.Write(ledger.Dir+"/ledger.json", []byte(`{"version": 1, "content": {"installation": {"marker": "DD"}}}`))
	n.Write(oldTokenPath, []byte(`{"node": "w1", "token": "`+releasedToken+`", "expires": "2200-01-01T00:00:00Z"}`))
	return n
}

func (n upgradedNode) join() {
	n.SetRotation(false)
	n.Embed(n.Mint(-testpki.Day, testpki.Year))
}

func (n upgradedNode) reset() {
	n.Remove("/var/lib/kubelet")
	n.Remove(testnode.KubeletConf)
	time.Sleep(20 * time.Millisecond) // the times of files are only as fine as the kernel's tick
}

func (n upgradedNode) run(command string) invocation {
	return invoke(n.t.Context(), n.t, strings.Fields("kubeadm-finalize "+command+" --offline --kubelet-cert-dir "+otherCertDir+" --rootfs "+n.Dir)...)
}

func (n upgradedNode) wantNoOldCopies() {
	n.t.Helper()
	for _, path := range []string{ledger.Dir + "/pending.json", ledger.Dir + "/request.json", ledger.Backup{ID: 3}.Path(), oldTokenPath} {
		if info, err := os.Lstat(n.Path(path)); err == nil && info.Mode().IsRegular() {
			n.t.Errorf("%s would survive a reset", path)
		}
	}
}

func TestTheTimerMovesTheKeysOfAHealthyNode(t *testing.T) {
	n := newUpgradedNode(t)
	wantNoWrite := func(commands ...string) {
		t.Helper()
		before := n.Snapshot("/")
		for _, command := range commands {
			exit := exitOK
			if command == "status" {
				exit = exitUnproven // no kubelet runs in the file system
			}
			n.run(command).want(exit, "")
		}
		if diff := cmp.Diff(before, n.Snapshot("/")); diff != "" {
			t.Errorf("%q wrote:\n%s", commands, diff)
		}
	}
	wantNoWrite("status", "run --dry-run", "rollback --list")
	n.run("run --unattended").want(0, "Moved")
	n.wantNoOldCopies()
	wantNoWrite("run --unattended")
	n.run("rollback --list").want(0, "/etc/kubernetes/admin.conf")
	n.run("status").want(exitUnproven, "token abcdef")
}

func TestAKeyThatCannotBeMovedFailsTheRun(t *testing.T) {
	n := newUpgradedNode(t)
	n.Write(ledger.NodeKeyDir, nil)
	n.run("run --unattended").want(1, "may remain on this node after kubeadm reset", ledger.NodeKeyDir)
}

func TestNoOldKeyOrTokenServesANewInstallation(t *testing.T) {
	n := newUpgradedNode(t)
	n.reset()
	n.join()
	if status := n.run("status"); strings.Contains(status.stdout, "abcdef") {
		t.Errorf("the old recovery token counts:\n%s", status.stdout)
	}
	n.run("run --unattended").want(0, "Removed")
	n.wantNoOldCopies()
	if left := n.Snapshot(ledger.NodeKeyDir); len(left) > 0 {
		t.Errorf("these were carried over: %v", left)
	}

	n.Write(ledger.TokenFile, []byte(testnode.Token))
	n.run("run --unattended").want(0, "")
	n.reset()
	n.join()
	n.run("run --dry-run").want(0, "continuing without a token", "before this node was reset")
}
