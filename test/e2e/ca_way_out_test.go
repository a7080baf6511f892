//go:build soak

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const stateFile = clusterPKI + "kubeadm-finalize-rotation.json"

func TestGoingBackWhileTheClusterIsDownAndWithoutTheStateFile(t *testing.T) {
	e := newEstate(t, lab.Options{}, 1, 1)
	cp, worker, before := e.cps[0], e.workers[0], e.cas()
	e.follow("the stages up to switch", runbook(t, "ca-rotate-stages.md")[:3]...)

	// etcd refuses the API server, as it would if the stage had given it a bad certificate.
	client := testpki.Node("", time.Now().Add(-time.Hour), time.Now().Add(lab.Year))
	client.CommonName, client.Organization = "kube-apiserver-etcd-client", nil
	bad := testpki.NewCA(testpki.Spec{}).Issue(client)
	cp.Write(clusterPKI+"apiserver-etcd-client.crt", bad.CertPEM(), 0o644)
	cp.Write(clusterPKI+"apiserver-etcd-client.key", bad.KeyPEM(), 0o600)
	cp.Must("pkill", "-KILL", "-x", "kube-apiserver")
	cp.Finalize("ca", "status", "--timeout=30s").WantExit(1).WantOutput("ca rotate back --until trust --confirm")
	cp.Finalize("ca", "rotate", "back", "--until", "trust", "--timeout=1m").WantExit(1).WantOutput("without the cluster")
	cp.Finalize("ca", "rotate", "back", "--until", "trust", "--confirm", "--timeout=5m").WantExit(0).WantOutput("without checking the other nodes")
	e.wantWorking("rescued")

	cp.Must("rm", stateFile, rotationFile)
	cp.Finalize("ca", "status").WantExit(2).WantOutput("is missing", "ca rotate back --until none")
	cp.Finalize("ca", "rotate", "next").WantExit(1).WantOutput("was lost")
	worker.Finalize("run").WantExit(0)
	cp.Finalize("ca", "rotate", "back", "--until", "none", "--confirm").WantExit(0)
	worker.Finalize("run").WantExit(0)
	e.wantOneSetOfCAs()
	if cp.Finalize("ca", "status").WantExit(0); !e.cas()["ca"].Equal(before["ca"]) {
		t.Error("the CA is not the old one")
	}
}

func TestAControlPlaneIsReplacedInMidRotation(t *testing.T) {
	e := newEstate(t, lab.Options{Balancer: true}, 2, 0)
	first, lost := e.cps[0], e.cps[1]
	e.follow("the stages up to switch", runbook(t, "ca-rotate-stages.md")[:3]...)
	lost.Must("kubeadm", "reset", "--force", "--cri-socket=unix:///run/containerd/containerd.sock")
	lost.PowerOff()
	lab.Eventually(t, time.Minute, func() error { return e.TryKubectl("delete", "node", lost.Name).Err() })
	joined := e.EmptyNode(t, "cp3")
	joined.Join()
	e.cps[1] = joined

	first.Finalize("ca", "rotate", "next").WantExit(1).WantOutput("cp3 has not started")
	joined.Finalize("ca", "status").WantExit(2).WantOutput("copy " + stateFile + " from cp")
	joined.Write(stateFile, first.Read(stateFile), 0o600)
	var status struct{ Next string }
	joined.Exec("kubeadm-finalize", "ca", "status", "-o", "json").Decode(&status)
	_, command, _ := strings.Cut(status.Next, "kubeadm-finalize ")
	joined.Finalize(strings.Fields(command)...).WantExit(0)
	e.follow("the remaining stages", runbook(t, "ca-rotate-stages.md")[3:]...)
	e.wantOneSetOfCAs()
	e.wantBehind()
}
