//go:build soak

package e2e

import (
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func (e *estate) announce(announcement string) {
	patch, err := json.Marshal(map[string]map[string]string{"data": {"kubeadm-finalize-ca": announcement}})
	insist(e.t, err)
	e.Kubectl("-n", "kube-public", "patch", "configmap", "cluster-info", "--type=merge", "-p", string(patch))
}

func TestARotationThatGoesBackAbandonsItsKey(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	cp.Finalize("ca", "rotate", "start", "--ca", "ca", "--out", rotationFile).WantExit(0).WantOutput("will be valid until")
	handover := cp.Read(rotationFile)
	if block, _ := pem.Decode(handover); strings.Count(string(block.Bytes), "BEGIN CERTIFICATE") != 1 {
		t.Error("the hand-over file holds more than the new CA's own certificate")
	}
	cp.Finalize("ca", "rotate", "next", "--until", "trust").WantExit(0)
	cp.Finalize("ca", "rotate", "next", "--until", "trust").WantExit(0).WantOutput("already")
	worker.Finalize("run").WantExit(0)
	endorsing := e.Kubectl("-n", "kube-public", "get", "configmap", "cluster-info", "-o", "jsonpath={.data.kubeadm-finalize-ca}")

	cp.Finalize("ca", "rotate", "back", "--until", "prepare").WantExit(0)
	cp.Finalize("ca", "rotate", "next").WantExit(1).WantOutput("it was reversed", "back --until none")
	cp.Finalize("ca", "rotate", "back", "--until", "none").WantExit(0).WantOutput("Delete every other copy")
	// The timer's unit records it, in its sandbox.
	worker.Must(lab.Binary, "install")
	runUnattended(worker, "0")
	e.wantOneSetOfCAs()
	e.wantBehind()
	cp.Write(rotationFile, handover, 0o600)
	cp.Finalize("ca", "rotate", "start", "--from", rotationFile).WantExit(1).WantOutput("it was reversed")

	// A restore of etcd brings the announcement with the endorsement back.
	e.announce(endorsing)
	mark := worker.Mark()
	worker.Finalize("run").WantExit(0).WantOutput("CANotEndorsed")
	insist(t, mark.Untouched())
}

func TestAControlPlaneWhoseNodeWasDeletedIsWaitedFor(t *testing.T) {
	e := newEstate(t, lab.Options{Balancer: true, AddOns: true}, 2, 0)
	first, second := e.cps[0], e.cps[1]
	first.Finalize("ca", "rotate", "start", "--ca", "front-proxy-ca", "--out", rotationFile).WantExit(0)
	e.Kubectl("delete", "node", second.Name)
	first.Finalize("ca", "rotate", "next").WantExit(1).WantOutput(second.Name + " is listed as an etcd member")
	second.Finalize("run").WantExit(0)
	first.Finalize("ca", "rotate", "next").WantExit(1).WantOutput(second.Name + " has not started")

	second.Write(rotationFile, first.Read(rotationFile), 0o600)
	second.Finalize("ca", "rotate", "start", "--from", rotationFile).WantExit(0)
	for _, cp := range e.cps {
		cp.Finalize("ca", "rotate", "next", "--until", "trust").WantExit(0)
	}
}
