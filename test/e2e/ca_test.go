//go:build e2e

package e2e

import (
	"bytes"
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestCAChange follows both runbooks on the smallest cluster. The soak tests add more nodes, clients, kills and the ways back.
func TestCAChange(t *testing.T) {
	e := newEstate(t, lab.Options{}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	cp.Write("/root/.kube/config", cp.Read(adminKubeconfig), 0o600)
	cp.Finalize("ca", "status").WantExit(0).WantOutput("Nothing to do")
	worker.Finalize("ca", "status").WantExit(1).WantOutput("no control-plane node")

	before, mark := e.cas(), cp.Mark()
	cp.Finalize("ca", "extend", "--out", extensionFile, "--dry-run").WantExit(0).WantOutput("Would restart etcd")
	insist(t, mark.Untouched())
	e.follow("an extension on two nodes", runbook(t, "ca-extend.md")[0])
	for base, extended := range e.cas() {
		if !extended.NotAfter.After(before[base].NotAfter) || !bytes.Equal(extended.RawSubjectPublicKeyInfo, before[base].RawSubjectPublicKeyInfo) {
			t.Errorf("%s is not extended", base)
		}
	}
	e.wantOneSetOfCAs()
	e.wantBehind()
	if copies := e.status().OldCopies; !slices.Equal(copies, []string{"/root/.kube/config"}) {
		t.Errorf("the old copies are %q", copies)
	}
	cp.Finalize("ca", "extend", "--out", extensionFile).WantExit(0).WantOutput("Nothing to do")

	keys, stages := e.keyLines(), runbook(t, "ca-rotate.md")
	e.follow("the stage prepare", stages[0])
	cp.Exec(shareHook(e.Cluster, "upgrade"), "node").WantExit(1).WantOutput("a CA is being rotated")
	cp.Finalize("rollback").WantExit(1).WantOutput("ca rotate back")
	cp.Finalize("ca", "rotate", "next").WantExit(0)
	cp.Finalize("ca", "rotate", "next").WantExit(1).WantOutput(worker.Name + " does not trust")
	worker.Finalize("status").WantExit(2).WantOutput("CAChangePending")
	// The timer's unit does it, in its sandbox.
	worker.Must(lab.Binary, "install")
	runUnattended(worker, "0")
	pods := staticPods(cp)
	e.follow("the stages switch and reissue", stages[2:4]...)
	if staticPods(cp)["etcd"] != pods["etcd"] {
		t.Error("etcd was restarted for a mere change of order")
	}
	cp.Finalize("ca", "rotate", "next").WantExit(1).WantOutput("--confirm")
	e.follow("the stages retire and finish", stages[4:]...)

	e.wantOneSetOfCAs()
	e.wantBehind()
	e.wantAsKubeadmLeavesIt(append(keys, e.keyLines()...))
	cp.Exec("kubectl", "--kubeconfig=/root/.kube/config", "get", "nodes").WantExit(1).WantOutput("You must be logged in")
	cp.Finalize("ca", "rotate", "next").WantExit(0).WantOutput("no stage left")
	for _, n := range []*lab.Node{cp, worker} {
		n.Finalize("status").WantExit(0)
	}
	e.wantWorking("afterwards")
}
