package ca

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

func TestTheFirstStageLeavesNoEndorsement(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start()
	stored := string(w.cps[1].Read(testnode.PKIDir + controlplane.RotationFile))
	if strings.Contains(string(pki.Blocks(w.cps[0].Read(handoverFile))[0].Bytes)+stored, `"endorsement"`) || w.announced().Endorsements != nil {
		t.Error("the new key is endorsed")
	}
	w.everywhere(next)
	announced := w.announced().Endorsements
	if w.check(w.try(0, until(Forward, api.StageTrust, false))); len(announced) != 1 || !announced.Equal(w.announced().Endorsements) {
		t.Error("the announcement does not keep one endorsement")
	}
}

func TestGoingBackFromTheSecondStageAbandonsTheKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.certs(0, "ca.crt")
	w.start()
	handover := w.carry()
	w.check(w.try(0, next))
	key := pki.KeyHash(w.certs(0, "ca.crt")[1])
	w.workerFollows()
	w.check(w.try(0, back))
	if got := w.announced().AbandonedFor(old); !slices.Equal(got, []string{key}) {
		t.Fatalf("the old CA has signed for the abandonment of %q", got)
	}

	// The second node has never left the first stage, and learns of it from the announcement.
	for at := range w.cps {
		wantError(t, w.try(at, next), "it was reversed")
	}
	wantError(t, w.try(0, from(handover, firstStage)), "it was reversed")
	var said string
	w.check(w.try(0, saying(w.advised(remedy.Of(w.try(0, next))), func(line string) { said += line })))
	if !strings.Contains(said, "Delete every other copy") || !strings.Contains(said, "has already cross-signed") {
		t.Error(said)
	}
	w.check(w.try(1, w.advised(w.status(1).Next)))
	wantError(t, w.try(0, from(handover, firstStage)), "it was reversed", "start --out")

	w.cps[1].Remove(handoverFile)
	w.start()
	if w.everywhere(next); len(w.announced().Abandoned) != 1 {
		t.Error("a new rotation has changed the abandoned keys")
	}
}

func TestLeavingARotationOfAnEarlierReleaseAbandonsItsEndorsedKey(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newReleasedWorld(t)
		w.resume("prepare")
		w.everywhere(from(Source{Out: "/root/again.pem"}, firstStage))
		if again := must(decodeHandover(w.cps[0].Read("/root/again.pem"), rotating)).CAs[0]; again.Endorsement != nil || !again.follows(w.workerCAs[0], rotating) {
			t.Error("a hand-over file that is written again has an endorsement, or no signature")
		}
		if w.everywhere(back); len(w.announced().AbandonedFor(w.workerCAs)) != 1 {
			t.Error("the key is not abandoned")
		}
	})
}
