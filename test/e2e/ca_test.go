//go:build e2e

package e2e

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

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

// TestARotationIsOneCommand has one worker that follows with its timer, and one that is off until the rotation has ended.
func TestARotationIsOneCommand(t *testing.T) {
	e := newEstate(t, lab.Options{}, 1, 2)
	cp, sleeper := e.cps[0], e.workers[1]
	manageRecovery(e.Cluster, "enable").WantExit(0)
	for _, worker := range e.workers {
		protectAndEnrol(worker)
	}
	sleeper.Must("sync")
	sleeper.PowerOff()
	e.workers = e.workers[:1]
	cp.Write("/root/old.conf", cp.Read(adminKubeconfig), 0o600)
	oldKey := cp.Read(clusterPKI + "etcd/server.key")

	block := runbook(t, "ca-rotate.md")[0]
	result := e.rotateAtOnce(block)[0]
	t.Log(result)
	result.WantExit(0).WantOutput("This rotation keeps sa.key", "Waiting, because", "Refused: a certificate from the old ca, by 1 API server",
		"Refused: a certificate from the old front-proxy-ca", "Refused: a certificate from the old etcd-ca", "Not tried: a certificate from the old ca, on the kubelet on "+sleeper.Name)
	if _, end, _ := strings.Cut(result.Stdout, `has done the stage "finish"`); strings.Contains(end, "CARotationUnderWay") || bytes.Equal(oldKey, cp.Read(clusterPKI+"etcd/server.key")) {
		t.Error("the rotation is said to be under way, or etcd has kept its key")
	}
	cp.Exec("kubectl", "--kubeconfig=/root/old.conf", "get", "nodes").WantExit(1).WantOutput("You must be logged in")
	cp.Finalize("ca", "rotate", "start", "--until", "finish", "--confirm").WantExit(0).WantOutput("nothing to do")

	// Its certificate has not expired, so the pre-start hook finds nothing to repair.
	began := time.Now()
	sleeper.PowerOn()
	e.awaitWorkers()
	lab.Eventually(t, 2*time.Minute, func() error {
		time.Sleep(time.Second)
		return cp.Exec("kubeadm-finalize", "ca", "status").Err()
	})
	t.Logf("FIGURE the worker that was off had followed at most %s after its boot", time.Since(began).Round(time.Second))
	e.workers = append(e.workers, sleeper)
	e.wantOneSetOfCAs()
}
