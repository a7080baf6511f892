package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	units "github.com/kubeadm-finalize/kubeadm-finalize/manifests/systemd"
)

// protect puts the units in place, as a package and "install" would.
func (l *life) protect() {
	for name, path := range map[string]string{
		"kubeadm-finalize.service": "/etc/systemd/system/kubeadm-finalize.service",
		"kubeadm-finalize.timer":   "/etc/systemd/system/timers.target.wants/kubeadm-finalize.timer",
		"20-kubeadm-finalize.conf": hookDropIn,
	} {
		content, err := units.Files.ReadFile(name)
		l.require(err == nil, "the unit is shipped")
		l.Write(path, content)
	}
	l.Write("/opt/bin/kubeadm-finalize", nil)
	l.require(os.Chmod(l.Path("/opt/bin/kubeadm-finalize"), 0o755) == nil, "the program is in place")
	l.Write(install.RenewalFile, nil)
	l.StopKubelet()
	l.StartKubelet()
	l.Pass(time.Minute)
}

// reported returns the timer's report on the Node, which is empty if there is none, and how often it was written.
func (l *life) reported() (report api.Published, writes int) {
	l.API.Enrol(func(e *testnode.Enrolment) {
		if found, _ := api.TimerReportIn(map[string]string{api.TimerReportAnnotation: e.Report}); found != nil {
			report, writes = *found, e.Reports
		}
	})
	return report, writes
}

// TestNoCertificateEndsANodeBeforeTheDateShown lets a node report after some changes, and then leaves it alone.
func TestNoCertificateEndsANodeBeforeTheDateShown(t *testing.T) {
	t.Parallel()
	causes := map[api.LimitCause]int{}
	rapid.Check(t, func(t *rapid.T) {
		from := origin{
			Rotation: rapid.Bool().Draw(t, "rotation"), Embedded: rapid.Bool().Draw(t, "embedded"),
			Age: oneOf(t, "age", 68*day, 85*day), ControlPlaneAge: oneOf(t, "age of the control plane", 0, 0, 68*day), Version: "1.34",
		}
		setUp := oneOf(t, "set-up", "protected", "protected", "protected", "no units", "opted out", "without the control plane")
		changes := rapid.SliceOfN(rapid.SampledFrom([]string{"none", "boot", "revert", "staged setting", "staged pod", "swap", "peer off"}), 0, 2).Draw(t, "changes")
		rapid.SyncTest(t, func(t *rapid.T) {
			l := begin(t, from)
			timer := func() { l.run(byTimer) }
			switch l.protect(); setUp {
			case "no units":
				l.Remove("/etc/systemd/system/timers.target.wants")
				timer = func() {}
			case "opted out":
				l.Write(install.OptOutFile, nil)
			case "without the control plane":
				l.Remove(install.RenewalFile)
			}
			for _, change := range changes {
				troubles[change](l)
				l.Pass(time.Minute)
			}
			l.run(byTimer)
			report, _ := l.reported()
			if !l.State().Works {
				return // a change has ended it, and no certificate
			}
			causes[report.Limit.Cause]++
			// The stand-in for the kubelet never rotates its certificate, so a date that relies on that is left to the lab.
			rotates := from.Rotation && !strings.Contains(string(l.Read(testnode.KubeletConf)), "client-certificate-data")
			if rotates && (setUp == "no units" || setUp == "opted out" || slices.Contains(changes, "staged setting")) {
				return
			}
			const period = 6 * day // six of them outlast every certificate that the history began with
			for end := time.Now().Add(6 * period); time.Now().Before(end) && time.Now().Before(report.Limit.Time); {
				timer()
				l.Pass(min(period, time.Until(report.Limit.Time)-time.Second))
				state := l.State()
				l.require(state.Works && state.Expires.After(time.Now()), "the kubelet works until "+report.Limit.Event())
				l.require(from.ControlPlaneAge == 0 || state.PodsDown == 0 && state.PodsExpire.After(time.Now()), "the control plane works until "+report.Limit.Event())
				l.Pass(2 * time.Second)
			}
		})
	})
	for _, cause := range []api.LimitCause{api.LimitCA, api.LimitUnprotected, api.LimitFault, api.LimitRestart} {
		if causes[cause] == 0 {
			t.Errorf("no history has shown a date with the cause %q: %v", cause, causes)
		}
	}
}

func TestTheTimersReport(t *testing.T) {
	t.Parallel()
	withdraws := func(change func(*life), args string) func(*life) {
		return func(l *life) {
			change(l)
			l.run(command{Args: args})
			l.require(l.says("until") == "" && l.says("held") == "first1", "the node no longer says that it would return")
		}
	}
	for name, play := range map[string]func(*life){
		"it is written only when it has changed or is getting old": func(l *life) {
			l.Pass(50 * time.Minute)
			l.want(exitOK, byTimer)
			l.want(exitOK, byHand)
			l.want(exitOK, byHook)
			l.want(exitOK, askStatus)
			_, writes := l.reported()
			l.require(writes == 1, "an unchanged report is not written again")
			l.Pass(20 * time.Minute)
			l.want(exitOK, command{Args: "run --unattended --dry-run"})
			l.want(exitOK, byTimer)
			_, writes = l.reported()
			l.require(writes == 2, "an old report is written again")
		},
		"a manual change updates it": func(l *life) {
			l.Pass(day)
			l.want(exitOK, command{Args: "certs renew kubelet-client"})
			report, _ := l.reported()
			l.require(report.Expires.Equal(l.State().Expires), "it has the new certificate")
		},
		"a failed run": func(l *life) {
			l.offer("second")
			l.API.Enrol(func(e *testnode.Enrolment) { e.Tokens["second"] = time.Now().Add(-day) })
			l.want(exitFailed, byTimer)
			report, _ := l.reported()
			l.require(!report.Protected && strings.Contains(report.Lacking, "last run failed") && l.says("until") != "", "it is not protected, but would return")
		},
		"opting out":                      withdraws(func(l *life) { l.Write(install.OptOutFile, nil) }, byTimer.Args),
		"a bad setting":                   withdraws(func(l *life) { l.Write(install.SettingsFile, []byte("KUBEADM_FINALIZE_ARGS=\"--offline\n")) }, byTimer.Args),
		"a bad flag":                      withdraws(func(l *life) { l.SetTimerArguments("run --unattended --bogus") }, "run --unattended --bogus"),
		"a lost --config":                 withdraws(func(l *life) { l.SetTimerArguments("run --unattended --config /lost") }, "run --unattended --config /lost"),
		"a damaged kubelet configuration": withdraws(func(l *life) { l.Write("/var/lib/kubelet/config.yaml", []byte("{")) }, byTimer.Args),
		"a lost hook":                     withdraws(func(l *life) { l.Remove(hookDropIn) }, byTimer.Args),
		"swap":                            withdraws(func(l *life) { l.SetSwap(true) }, byTimer.Args),
		"a revoked token":                 withdraws(func(l *life) { l.API.Enrol(func(e *testnode.Enrolment) { clear(e.Tokens) }) }, byTimer.Args+" --skip-phases recovery-token"),
		"uninstall": func(l *life) {
			l.Write(defaultMetrics, nil)
			l.want(exitOK, command{Args: "status --metrics-file " + defaultMetrics})
			l.want(exitOK, command{Args: "uninstall --dry-run"}, "Would end this node's recovery token")
			l.require(l.stores("first1"), "a dry run keeps the token")
			l.want(exitOK, command{Args: "uninstall"}, "Ended the recovery token first1")
			report, _ := l.reported()
			_, err := os.Stat(l.Path(defaultMetrics))
			l.API.Enrol(func(e *testnode.Enrolment) { l.require(len(e.Tokens) == 0, "the token is deleted") })
			l.require(!l.stores("first1") && os.IsNotExist(err) && !report.Protected && l.says("until") == "", "nothing says that the node is protected")

			l.want(exitOK, byHand)
			l.require(l.says("held") == api.TokenDeclined, "a manual run asks for no token")
			l.protect()
			l.want(exitOK, byTimer, "asking for a recovery token")
		},
		"uninstall without the API server": func(l *life) {
			l.Write(defaultMetrics, []byte("somebody_elses 1\n"))
			l.SetOutage(true)
			l.want(exitUnproven, command{Args: "uninstall"}, "may still be valid", "revoke --keep-out w1")
			l.require(!l.stores("first1") && len(l.Read(defaultMetrics)) > 0, "only our files are removed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := begin(t, healthyWorker)
				l.protect()
				l.offer("first1")
				l.want(exitOK, byTimer)
				report, _ := l.reported()
				l.require(report.Protected && report.Limit.Cause == api.LimitCA && report.Version != "" && l.says("until") != "", "the node reports that it is protected: "+report.Lacking)
				play(l)
			})
		})
	}
}
