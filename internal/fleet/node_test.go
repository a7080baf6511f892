package fleet

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

var (
	anError  = ReportedFinding{Code: "Broken", Severity: diagnosis.Error, Message: "it is broken"}
	aWarning = ReportedFinding{Code: "Due", Severity: diagnosis.Warning, Message: "it is due"}
	aNote    = ReportedFinding{Code: "Note", Severity: diagnosis.Info, Message: "by the way"}
)

func TestNodeStates(t *testing.T) {
	const unknownExpiry = 0
	alive := func(f *fixture) { f.node("w1", "True", time.Second) }
	for name, test := range map[string]struct {
		arrange  func(*fixture)
		state    State
		findings string
		left     time.Duration
	}{
		"no agent":              {alive, StateUnknown, "", unknownExpiry},
		"no agent, a fresh CSR": {func(f *fixture) { alive(f); f.csr("w1", time.Minute, issuedFor(day)) }, StateUnknown, "", day},
		"the newest CSR counts": {func(f *fixture) {
			alive(f)
			f.csr("w1", time.Minute, byToken, issuedFor(day))
			f.csr("w1", time.Hour, issuedFor(9*day))
		}, StateUnknown, "", day},
		"alive past its last CSR": {func(f *fixture) { alive(f); f.csr("w1", time.Hour, issuedFor(-time.Minute)) }, StateUnknown, "", unknownExpiry},
		"silent past its last CSR": {
			func(f *fixture) {
				f.node("w1", "Unknown", time.Minute)
				f.csr("w1", time.Hour, issuedFor(-time.Minute))
			},
			StateError, "LastCertificateExpired/error", -time.Minute,
		},
		"healthy":              {func(f *fixture) { alive(f); f.publish("w1", lasting(day, aNote), Heartbeat) }, StateHealthy, "Note/info", day},
		"not ready, but heard": {func(f *fixture) { f.node("w1", "False", 0); f.publish("w1", lasting(day), 0) }, StateHealthy, "", day},
		"a warning":            {func(f *fixture) { alive(f); f.publish("w1", lasting(day, aWarning), 0) }, StateWarning, "Due/warning", day},
		"an error":             {func(f *fixture) { alive(f); f.publish("w1", lasting(day, anError, aWarning), 0) }, StateError, "Broken/error Due/warning", day},
		"a newer agent's severity": {
			func(f *fixture) {
				alive(f)
				f.publish("w1", lasting(day, ReportedFinding{Code: "New", Severity: "grave"}), 0)
			}, StateWarning, "New/grave", day,
		},
		"agent removed": {
			func(f *fixture) { alive(f); f.publish("w1", lasting(-day, anError), 90*day) }, StateUnknown, "ReportStale/info", unknownExpiry,
		},
		"annotation damaged": {
			func(f *fixture) { alive(f); f.publish("w1", lasting(day), 0); f.annotate("w1", "{") }, StateUnknown, "ReportUnreadable/info", unknownExpiry,
		},
		"annotation emptied": {
			func(f *fixture) { alive(f); f.publish("w1", lasting(day), 0); f.annotate("w1", "{}") }, StateUnknown, "ReportUnreadable/info", unknownExpiry,
		},
		"switched off while healthy": {
			func(f *fixture) { f.node("w1", "Unknown", 9*day); f.publish("w1", lasting(day), 9*day) },
			StateWarning, "NodeSilent/warning ReportStale/info", day,
		},
		"switched off past expiry": {
			func(f *fixture) { f.node("w1", "Unknown", 9*day); f.publish("w1", lasting(-day), 9*day) },
			StateError, "LastCertificateExpired/error ReportStale/info", -day,
		},
		"switched off long after the agent went": {
			func(f *fixture) { f.node("w1", "Unknown", day); f.publish("w1", lasting(-9*day), 400*day) },
			StateWarning, "NodeSilent/warning ReportStale/info", unknownExpiry,
		},
		"expired since the last report": {
			func(f *fixture) { alive(f); f.publish("w1", lasting(-time.Second), time.Minute) }, StateError, "LastCertificateExpired/error", -time.Second,
		},
		"still Ready because nothing updates it": {
			func(f *fixture) { f.node("w1", "True", time.Hour); f.stopController() }, StateWarning, "NodeSilent/warning", unknownExpiry,
		},
		"Ready, with a slow clock": {func(f *fixture) { f.node("w1", "True", time.Hour) }, StateUnknown, "", unknownExpiry},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				test.arrange(f)
				node := f.status().Nodes[0]
				if got := summarize(node.Findings); node.State != test.state || got != "["+test.findings+"]" {
					t.Errorf("got %s %s, want %s [%s]", node.State, got, test.state, test.findings)
				}
				var want time.Time
				if test.left != unknownExpiry {
					want = now.Add(test.left)
				}
				if !node.Expires.Equal(want) {
					t.Errorf("expires %v, want %v", node.Expires, want)
				}
			})
		})
	}
}

func TestWorstFirst(t *testing.T) {
	f := newFixture(t)
	restartFailsSoon := lasting(300*day, aWarning)
	restartFailsSoon.NextStartExpires = now.Add(day)
	for name, report := range map[string]NodeReport{
		"a": lasting(300 * day), "b": lasting(200 * day), "d": lasting(9*day, aWarning), "e": restartFailsSoon, "f": lasting(300*day, anError),
	} {
		f.node(name, "True", 0)
		f.publish(name, report, 0)
	}
	f.node("c", "True", 0)
	status := f.status()
	order := ""
	for _, node := range status.Nodes {
		order += node.Name
	}
	if got, want := fmt.Sprint(order, status.Summary), fmt.Sprint("fedcba", Summary{Error: 1, Warning: 2, Unknown: 1, Healthy: 2}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
