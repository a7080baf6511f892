package ca

import (
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestANewCAThatIsAboutToExpireIsNotTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var said strings.Builder
	w.check(w.try(0, saying(from(Source{Out: handoverFile, Lifetime: MinLifetime}, firstStage), func(line string) { said.WriteString(line + "\n") })))
	expiry := pki.Moment(must(decodeHandover(w.cps[0].Read(handoverFile), rotating)).CAs[0].cert().NotAfter)
	if first, _, _ := strings.Cut(said.String(), "Wrote"); !strings.Contains(first, "will be valid until "+expiry) {
		t.Errorf("the expiry is not printed before the first write:\n%s", &said)
	}
	w.clock = 61 * testpki.Day
	wantError(t, w.try(1, from(w.carry(), firstStage)), expiry, "less than 30 days", "longer --lifetime")

	w.clock = 0
	w.check(w.try(1, from(w.carry(), firstStage)))
	w.everywhere(next)
	w.clock = 61 * testpki.Day
	err := w.try(0, next)
	wantError(t, err, expiry, "valid for 30 more days")
	w.everywhere(w.advised(remedy.Of(err)))
	w.everywhere(w.advised(w.status(0).Next))
	w.wantStage(0, api.StageNone)
}

func TestTheOthersFollowANodeThatHasEnteredTheLastStage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.check(w.try(0, from(Source{Out: handoverFile, Lifetime: MinLifetime, Names: []string{pki.EtcdCA}}, firstStage)))
	w.check(w.try(1, from(w.carry(), firstStage)))
	for range 4 {
		w.everywhere(next)
	}
	w.check(w.try(0, next))
	w.clock = 61 * testpki.Day
	w.check(w.try(1, w.advised(w.status(1).Next)))
	w.wantStage(1, api.StageNone)
}

func TestANewCAThatExpiresInMidRotationLeavesAWayBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.certs(0, "ca.crt")
	w.check(w.try(0, from(Source{Out: handoverFile, Lifetime: MinLifetime}, firstStage)))
	w.check(w.try(1, from(w.carry(), firstStage)))
	for range 4 {
		w.everywhere(next)
	}
	w.clock = MinLifetime + testpki.Day
	err := w.try(0, next)
	wantError(t, err, "but a rotation needs it")
	w.check(w.try(0, w.advised(remedy.Of(err))))
	w.check(w.try(1, back))
	w.wantStage(0, api.StageTrust)
	w.workerIssuer = old[0] // as by its recovery token
	w.workerFollows()
	w.wantWorking()
}
