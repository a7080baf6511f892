//go:build e2e

package e2e

import (
	"bytes"
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestCAExtension follows its runbook on the smallest cluster. The soak tests add the rotation, more nodes, clients and kills.
func TestCAExtension(t *testing.T) {
	e := newEstate(t, lab.Options{}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	cp.Write("/root/.kube/config", cp.Read(adminKubeconfig), 0o600) // this copy follows admin.conf
	cp.Write("/home/ops/.kube/config", cp.Read(adminKubeconfig), 0o600)
	cp.Finalize("ca", "status").WantExit(0).WantOutput("Nothing to do")
	worker.Finalize("ca", "status").WantExit(1).WantOutput("not a control-plane node")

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
	if copies := e.status().OldCopies; !slices.Equal(copies, []string{"/home/ops/.kube/config"}) {
		t.Errorf("the old copies are %q", copies)
	}
	cp.Finalize("ca", "extend", "--out", extensionFile).WantExit(0).WantOutput("Nothing to do")
}
