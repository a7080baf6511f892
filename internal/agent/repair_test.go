package agent

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
)

const (
	repaired  = "broken=false attempts=1"
	untouched = "broken=true attempts=0"
)

func TestRepairsExactlyTheSetNumberAtOnce(t *testing.T) {
	for _, count := range []int{1, 3} {
		simulate(t, func(t *testing.T, w *world) {
			var hosts []*fakeHost
			for i := range 20 {
				hosts = append(hosts, w.host(fmt.Sprint("w", i), true))
				hosts[i].start(count)
			}
			w.pass(3 * time.Hour)
			for _, host := range hosts {
				host.want(repaired)
			}
			w.change(func() {
				if w.maximum != count {
					t.Errorf("with %d turns, %d nodes were in repair at once", count, w.maximum)
				}
			})
		})
	}
}

func TestAFailureHaltsEveryoneUntilTheLeaseIsDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		first, second := w.host("first", true), w.host("second", true)
		first.failure = errors.New("the kubelet did not come back")
		// Not even a halt that takes a while to be written may let the next node in.
		outageEnds := time.Now().Add(time.Minute)
		w.refuse = func(action clienttesting.Action) bool {
			create, ok := action.(clienttesting.CreateAction)
			return ok && create.GetObject().(metav1.Object).GetName() == api.HaltLease && time.Now().Before(outageEnds)
		}
		_, stop := first.start(1)
		w.pass(time.Second)
		second.start(1)
		w.pass(24 * time.Hour)
		first.want("broken=true attempts=1")
		second.want(untouched)
		if !slices.Contains(w.events(), "Warning CredentialRepairFailed") {
			t.Errorf("the Events are %q", w.events())
		}

		stop()
		w.must(w.CoordinationV1().Leases(namespace).Delete(t.Context(), api.HaltLease, metav1.DeleteOptions{}))
		w.pass(2 * interval)
		second.want(repaired)
	})
}

func TestNodesThatCannotBeRepairedHaltNothing(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		refused, postponed, healthy, last := w.host("a", true), w.host("b", true), w.host("c", false), w.host("d", true)
		refused.refusal, postponed.failure = errors.New("no source"), errPostponed
		for _, host := range []*fakeHost{refused, postponed, healthy, last} {
			host.start(1)
			w.pass(time.Minute)
		}
		refused.want(untouched)
		postponed.want("broken=true attempts=1")
		healthy.want("broken=false attempts=0")
		last.want(repaired)
	})
}

func TestTheTurnOfADeletedNodeExpiresWhateverItsClockSaid(t *testing.T) {
	for _, skew := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		simulate(t, func(t *testing.T, w *world) {
			_, err := w.CoordinationV1().Leases(namespace).Create(t.Context(), &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Name: "kubeadm-finalize-repair-0"},
				Spec: coordinationv1.LeaseSpec{
					HolderIdentity: new("deleted"), LeaseDurationSeconds: new(int32(150)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(skew))),
				},
			}, metav1.CreateOptions{})
			w.must(err)
			host := w.host("w1", true)
			host.start(1)
			w.pass(149 * time.Second)
			host.want(untouched)
			w.pass(interval)
			host.want(repaired)
		})
	}
}

func TestAReplacedPodKeepsTheTurnAndFinishes(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		first, second := w.host("first", true), w.host("second", true)
		_, stop := first.start(1)
		w.pass(repairTime / 2)
		stop()
		second.start(1)
		w.pass(time.Minute)
		first.start(1)
		w.pass(repairTime)
		first.want("broken=false attempts=2")
		w.pass(interval)
		second.want(repaired)
	})
}

func TestANodeTakesNoTurnUntilItKnowsItsName(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		host := w.host("w1", true)
		host.unnamed = true
		host.start(1)
		w.pass(interval)
		host.want(untouched)
		w.change(func() { host.unnamed = false })
		w.pass(2 * interval)
		host.want(repaired)
	})
}

func TestAHaltDoesNotLetACertificateExpire(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		_, err := w.CoordinationV1().Leases(namespace).Create(t.Context(), turns.Halt{Node: "other"}.Lease(), metav1.CreateOptions{})
		w.must(err)
		urgent, due := w.host("urgent", true), w.host("due", true)
		urgent.urgent = true
		urgent.start(1)
		due.start(1)
		w.pass(urgentPatience - time.Minute)
		urgent.want(untouched)
		w.pass(2 * interval)
		urgent.want(repaired)
		w.pass(24 * time.Hour)
		due.want(untouched)
	})
}

func TestWhichFailuresHalt(t *testing.T) {
	failure := errors.New("it failed")
	cannotRenew := []api.Finding{{Code: "CannotRenew"}}
	for name, test := range map[string]struct {
		outcome repair.Outcome
		err     error
		halts   bool
	}{
		"for no known reason":              {repair.Outcome{}, failure, true},
		"the timer holds the lock":         {repair.Outcome{}, ledger.ErrBusy, false},
		"the cluster approves no CSR":      {repair.Outcome{Findings: cannotRenew}, failure, false},
		"that too, but it was rolled back": {repair.Outcome{Findings: cannotRenew, RolledBack: true}, failure, true},
		"that too, but it is unproven":     {repair.Outcome{Findings: cannotRenew}, repair.ErrUnproven, true},
	} {
		if harmless(test.outcome, test.err) == test.halts {
			t.Errorf("%s: want it to halt: %t", name, test.halts)
		}
	}
}
