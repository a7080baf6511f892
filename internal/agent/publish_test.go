package agent

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func TestTheEventAfterARepairUsesTheCredentialThatTheRepairLeft(t *testing.T) {
	for want, failure := range map[string]error{
		"Normal CredentialRepaired":      nil,
		"Warning CredentialRepairFailed": errors.New("the kubelet did not come back"),
	} {
		simulate(t, func(t *testing.T, w *world) {
			host := w.host("w1", true)
			host.revoked, host.failure = true, failure
			host.start(1)
			if w.pass(repairTime + time.Second); !slices.Contains(w.events(), want) {
				t.Errorf("the Events are %q, want %q among them", w.events(), want)
			}
		})
	}
}

func TestTheReportSaysWhereTheAgentTakesTurns(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		host := w.host("w1", false)
		for count, want := range []string{"", namespace} {
			_, stop := host.start(count)
			w.pass(time.Second)
			if got := w.published().LeaseNamespace; got == nil || *got != want {
				t.Errorf("with %d count, the report does not name the namespace %q", count, want)
			}
			stop()
		}
	})
}
