package status

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

var (
	anError  = api.ReportedFinding{Code: "Broken", Severity: api.Error, Message: "it is broken"}
	aWarning = api.ReportedFinding{Code: "Due", Severity: api.Warning, Message: "it is due"}
	aNote    = api.ReportedFinding{Code: "Note", Severity: api.Info, Message: "by the way"}
)

func TestNodeStates(t *testing.T) {
	const unknownExpiry = 0
	alive := func(f *testcluster.Fixture) { f.Node("w1", "True", time.Second) }
	for name, test := range map[string]struct {
		arrange  func(*testcluster.Fixture)
		state    api.State
		findings string
		left     time.Duration
	}{
		"no agent":              {alive, api.StateUnknown, "", unknownExpiry},
		"no agent, a fresh CSR": {func(f *testcluster.Fixture) { alive(f); f.CSR("w1", time.Minute, testcluster.IssuedFor(testpki.Day)) }, api.StateUnknown, "", testpki.Day},
		"the newest CSR counts": {func(f *testcluster.Fixture) {
			alive(f)
			f.CSR("w1", time.Minute, testcluster.ByToken, testcluster.IssuedFor(testpki.Day))
			f.CSR("w1", time.Hour, testcluster.IssuedFor(9*testpki.Day))
		}, api.StateUnknown, "", testpki.Day},
		"alive past its last CSR": {func(f *testcluster.Fixture) { alive(f); f.CSR("w1", time.Hour, testcluster.IssuedFor(-time.Minute)) }, api.StateUnknown, "", unknownExpiry},
		"silent past its last CSR": {
			func(f *testcluster.Fixture) {
				f.Node("w1", "Unknown", time.Minute)
				f.CSR("w1", time.Hour, testcluster.IssuedFor(-time.Minute))
			},
			api.StateError, "LastCertificateExpired/error", -time.Minute,
		},
		"healthy": {func(f *testcluster.Fixture) {
			alive(f)
			f.Publish("w1", testcluster.Lasting(testpki.Day, aNote), api.Heartbeat)
		}, api.StateHealthy, "Note/info", testpki.Day},
		"its agent could not see everything": {func(f *testcluster.Fixture) {
			alive(f)
			f.Publish("w1", testcluster.Lasting(testpki.Day, api.ReportedFinding{Code: api.NotChecked.Code, Severity: api.Info}), 0)
		}, api.StateUnknown, "NotChecked/info", testpki.Day},
		"not ready, but heard": {func(f *testcluster.Fixture) {
			f.Node("w1", "False", 0)
			f.Publish("w1", testcluster.Lasting(testpki.Day), 0)
		}, api.StateHealthy, "", testpki.Day},
		"a warning": {func(f *testcluster.Fixture) { alive(f); f.Publish("w1", testcluster.Lasting(testpki.Day, aWarning), 0) }, api.StateWarning, "Due/warning", testpki.Day},
		"an error": {func(f *testcluster.Fixture) {
			alive(f)
			f.Publish("w1", testcluster.Lasting(testpki.Day, anError, aWarning), 0)
		}, api.StateError, "Broken/error Due/warning", testpki.Day},
		"a newer agent's severity": {
			func(f *testcluster.Fixture) {
				alive(f)
				f.Publish("w1", testcluster.Lasting(testpki.Day, api.ReportedFinding{Code: "New", Severity: "grave"}), 0)
			}, api.StateWarning, "New/grave", testpki.Day,
		},
		"agent removed": {
			func(f *testcluster.Fixture) {
				alive(f)
				f.Publish("w1", testcluster.Lasting(-testpki.Day, anError), 90*testpki.Day)
			}, api.StateUnknown, "ReportStale/info", unknownExpiry,
		},
		"annotation damaged": {
			func(f *testcluster.Fixture) {
				alive(f)
				f.Publish("w1", testcluster.Lasting(testpki.Day), 0)
				f.Annotate("w1", "{")
			}, api.StateUnknown, "ReportUnreadable/info", unknownExpiry,
		},
		"annotation emptied": {
			func(f *testcluster.Fixture) {
				alive(f)
				f.Publish("w1", testcluster.Lasting(testpki.Day), 0)
				f.Annotate("w1", "{}")
			}, api.StateUnknown, "ReportUnreadable/info", unknownExpiry,
		},
		"switched off while healthy": {
			func(f *testcluster.Fixture) {
				f.Node("w1", "Unknown", 9*testpki.Day)
				f.Publish("w1", testcluster.Lasting(testpki.Day), 9*testpki.Day)
			},
			api.StateError, "SwitchOnSoon/error NodeSilent/warning", testpki.Day,
		},
		"switched off past expiry": {
			func(f *testcluster.Fixture) {
				f.Node("w1", "Unknown", 9*testpki.Day)
				f.Publish("w1", testcluster.Lasting(-testpki.Day), 9*testpki.Day)
			},
			api.StateError, "LastCertificateExpired/error", -testpki.Day,
		},
		"switched off long after the agent went": {
			func(f *testcluster.Fixture) {
				f.Node("w1", "Unknown", testpki.Day)
				f.Publish("w1", testcluster.Lasting(-9*testpki.Day), 400*testpki.Day)
			},
			api.StateWarning, "NodeSilent/warning ReportStale/info", unknownExpiry,
		},
		"stopped, and expired since": {
			func(f *testcluster.Fixture) {
				f.Node("w1", "Unknown", time.Minute)
				report := testcluster.Lasting(-time.Second)
				report.Expires, report.NextStartExpires = time.Time{}, report.Expires
				f.Publish("w1", report, time.Minute)
			}, api.StateError, "LastCertificateExpired/error", unknownExpiry,
		},
		"expired since the last report": {
			func(f *testcluster.Fixture) {
				alive(f)
				f.Publish("w1", testcluster.Lasting(-time.Second), time.Minute)
			}, api.StateError, "LastCertificateExpired/error", -time.Second,
		},
		"still Ready because nothing updates it": {
			func(f *testcluster.Fixture) { f.Node("w1", "True", time.Hour); f.StopController() }, api.StateWarning, "NodeSilent/warning", unknownExpiry,
		},
		"Ready, with a slow clock": {func(f *testcluster.Fixture) { f.Node("w1", "True", time.Hour) }, api.StateUnknown, "", unknownExpiry},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := testcluster.New(t)
				test.arrange(f)
				node := statusOf(f).Nodes[0]
				if got := summarize(node.Findings); node.State != test.state || got != "["+test.findings+"]" {
					t.Errorf("got %s %s, want %s [%s]", node.State, got, test.state, test.findings)
				}
				var want time.Time
				if test.left != unknownExpiry {
					want = testcluster.Now.Add(test.left)
				}
				if !node.Expires.Equal(want) {
					t.Errorf("expires %v, want %v", node.Expires, want)
				}
			})
		})
	}
}

func TestWorstFirst(t *testing.T) {
	f := testcluster.New(t)
	restartFailsSoon := testcluster.Lasting(300*testpki.Day, aWarning)
	restartFailsSoon.NextStartExpires = testcluster.Now.Add(testpki.Day)
	for name, report := range map[string]api.NodeReport{
		"a": testcluster.Lasting(300 * testpki.Day), "b": testcluster.Lasting(200 * testpki.Day), "d": testcluster.Lasting(9*testpki.Day, aWarning), "e": restartFailsSoon, "f": testcluster.Lasting(300*testpki.Day, anError),
	} {
		f.Node(name, "True", 0)
		f.Publish(name, report, 0)
	}
	f.Node("c", "True", 0)
	status := statusOf(f)
	order := ""
	for _, node := range status.Nodes {
		order += node.Name
	}
	if got, want := fmt.Sprint(order, status.Summary), fmt.Sprint("fedcba", api.Summary{Error: 1, Warning: 2, Unknown: 1, Healthy: 2}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
