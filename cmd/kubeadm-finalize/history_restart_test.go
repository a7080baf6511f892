package main

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

// TestRestarts holds the histories in which a restart could take down what was working.
func TestRestarts(t *testing.T) {
	t.Parallel()
	renew := command{Args: "run --unattended --renew-control-plane"}
	reloading := dueControlPlane
	reloading.Version = "1.34"
	const config = "/var/lib/kubelet/config.yaml has changed since the kubelet started"
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"the timer waits for a staged setting until a tenth of the life is left": {dueWorker, func(l *life) {
			l.StageSetting("kubelet", false)
			r := l.want(exitOK, byTimer, "Postponed", config)
			l.require(r.untouched() && !r.said("Getting a certificate") && !r.said("Nothing to do"), "nothing is asked for or changed")
			l.want(exitNeedsAction, askStatus, "SettingsChanged: "+config)
			l.Pass(14 * day)
			l.require(l.want(exitOK, byTimer, "Postponed").untouched(), "it still waits")
			l.Pass(day)
			l.require(l.want(exitOK, byTimer, "WARNING: "+config, "Proven").renewed(), "waiting ends before the expiry")
		}},
		"it goes on once somebody has restarted the kubelet": {dueWorker, func(l *life) {
			l.StageSetting("kubelet", false)
			l.StartKubelet()
			l.Pass(time.Minute)
			l.require(l.want(exitOK, byTimer, "Proven").renewed(), "it is renewed")
		}},
		"a run by hand names the setting, and goes on": {dueWorker, func(l *life) {
			l.StageSetting("kubelet", false)
			l.require(l.want(exitOK, byHand, "WARNING: "+config, "Proven").renewed(), "it is renewed")
		}},
		"a setting that is staged while the timer gets its certificate": {dueWorker, func(l *life) {
			r := l.want(exitUnproven, command{Args: byTimer.Args, Mishap: adminStages, At: "Getting a certificate"}, config)
			l.require(r.renewed() && len(r.acts) == 0, "the files are renewed, and the kubelet runs on")
			l.Pass(14 * day)
			l.require(l.want(exitOK, byTimer, "Postponed").untouched(), "the pending restart waits")
			l.Pass(day)
			l.require(l.want(exitOK, byTimer, "Proven").restarted("kubelet"), "but not until the old certificate has expired")
		}},
		"somebody else's new kubeconfig is no reason to load a staged setting": {dueWorker, func(l *life) {
			l.Embed(l.Mint(0, lifetime))
			l.StageSetting("kubelet", true)
			l.require(l.want(exitOK, byTimer, "Postponed", "KubeletOutdated").untouched(), "the kubelet runs on")
			l.CorrectSettings()
			l.want(exitOK, byHand, "Proven")
		}},
		"a kubeconfig from which the kubelet could not start is repaired all the same": {healthyWorker, func(l *life) {
			l.Embed(l.Mint(-2*lifetime, lifetime))
			l.StageSetting("kubelet", true)
			r := l.want(exitUnproven, byTimer, config)
			l.require(r.renewed() && len(r.acts) == 0, "the file is repaired, and the kubelet runs on")
			l.CorrectSettings()
			l.want(exitOK, byHand, "Proven")
		}},
		"pointing at the store needs no restart until the embedded certificate is due": {afterInit, func(l *life) {
			l.SetFault(testnode.DiesAfterLease) // for a cause that no file shows
			r := l.want(exitOK, byTimer, "does not need a restart yet")
			l.require(r.after.Files != r.before.Files && len(r.acts) == 0, "the file is written, and the kubelet runs on")
			l.SetFault(testnode.NoFault)
			l.Pass(68 * day)
			l.want(exitOK, askStatus, "healthy")
			l.require(l.want(exitOK, byTimer, "Nothing to do").untouched(), "it is not due")
			l.Pass(2 * day)
			l.require(l.want(exitOK, byTimer, "Proven").restarted("kubelet"), "it is restarted")
		}},
		"and none at all if somebody has restarted the kubelet": {afterInit, func(l *life) {
			l.want(exitOK, byTimer, "does not need a restart yet")
			l.Pass(time.Minute)
			l.StartKubelet()
			l.Pass(70 * day)
			l.require(l.want(exitOK, byTimer, "Nothing to do").untouched(), "it runs on")
		}},
		"a later edit of that kubeconfig is not taken for ours": {afterInit, func(l *life) {
			l.want(exitOK, byTimer, "does not need a restart yet")
			l.Write(testnode.KubeletConf, append(l.Read(testnode.KubeletConf), "# edited\n"...))
			l.want(exitNeedsAction, askStatus, "KubeletOutdated")
		}},
		"no run ends a working kubelet under swap": {dueWorker, func(l *life) {
			l.SetSwap(true)
			l.want(exitNeedsAction, askStatus, "NextStartFails", "swapoff -a")
			l.require(l.want(exitFailed, byHand, "swap is on").untouched() && l.want(exitFailed, byTimer, "swap is on").untouched(), "both refuse")
			l.Pass(16 * day)
			r := l.want(exitUnproven, byTimer, "swap is on")
			l.require(r.renewed() && len(r.acts) == 0, "near the expiry the files are renewed, and the kubelet runs on")
		}},
		"a kubelet that starts slowly has not failed": {dueWorker, func(l *life) {
			l.SetFault(testnode.SlowStartUp)
			r := l.want(exitOK, byTimer, "Proven")
			l.require(r.renewed() && r.restarted("kubelet"), "the renewal stays, after one restart")
		}},
		"nor has one that is slower than the run": {dueWorker, func(l *life) {
			l.SetFault(testnode.SlowStartUp)
			l.require(l.want(exitUnproven, command{Args: "run --timeout 38s"}).renewed(), "the renewal stays")
			l.require(l.want(exitOK, byTimer, "Proven").untouched(), "only the proof is left")
		}},
		"nor one that somebody else has started": {healthyWorker, func(l *life) {
			l.SetFault(testnode.SlowStartUp)
			l.StartKubelet()
			l.Pass(21 * time.Second)
			l.require(l.want(exitOK, byTimer).untouched(), "it is left to start")
		}},
		"a kubelet that has started up and stays silent has not failed either": {dueWorker, func(l *life) {
			l.SetFault(testnode.NeverReports)
			r := l.want(exitUnproven, byTimer, "the kubelet runs")
			l.require(r.renewed() && r.restarted("kubelet"), "the renewal stays, after one restart")
		}},
		"no static pod is ended while the kubelet is still starting": {bothDue, func(l *life) {
			l.SetFault(testnode.SlowStartUp)
			l.want(exitOK, renew, "Proven")
		}},
		"previous files that are not proven are no exit 1": {dueWorker, func(l *life) {
			l.SetFault(testnode.RuntimeDown)
			l.require(!l.want(exitUnproven, command{Args: "run --timeout 45s"}, "not proven to work either").said("nothing was changed"), "the kubelet is down")
		}},
		"the timer waits for a pod's staged setting until the last seven days": {reloading, func(l *life) {
			l.StageSetting("kube-scheduler", false)
			r := l.want(exitOK, renew, "Postponed", testnode.SchedulerConfig+" has changed since kube-scheduler started", "Released the Lease")
			l.require(len(r.acts) == 0 && len(r.after.Outdated) == 0 && r.said("apiserver.crt"), "the rest is renewed")
			l.want(exitNeedsAction, askStatus, "SettingsChanged: "+testnode.SchedulerConfig)
			l.Pass(12 * day)
			l.require(!l.want(exitOK, renew, "Postponed").said("acquired the Lease"), "it still waits, and needs no turn for that")
			l.Pass(day + time.Hour)
			l.require(l.want(exitOK, renew, "WARNING").restarted("kube-scheduler"), "waiting ends before the expiry")
		}},
		"and so does the pending restart of a killed run": {reloading, func(l *life) {
			l.run(command{Args: renew.Args, Mishap: killed, At: "backups/"})
			l.Pass(time.Hour)
			l.StageSetting("kube-scheduler", false)
			l.require(len(l.want(exitOK, renew, "Postponed").acts) == 0, "the scheduler runs on")
			l.Pass(13 * day)
			l.require(l.want(exitOK, renew, "Released the Lease").restarted("kube-scheduler"), "but not until the old certificate has expired")
		}},
		"a slow API server is not down": {reloading, func(l *life) {
			l.PeerTakesTurn(time.Hour)
			l.SetStall(true)
			for _, c := range []command{renew, {Args: "run --renew-control-plane"}} {
				l.require(!l.want(exitFailed, c, "cannot serve requests").renewedPods(), "nothing is renewed")
			}
			l.Pass(14 * day)
			l.require(l.run(renew).renewedPods(), "except in the last days")
			l.SetStall(false)
		}},
		"the timer does not renew in an outage what can wait": {reloading, func(l *life) {
			l.SetOutage(true)
			l.require(!l.want(exitFailed, renew, "not urgent").renewedPods(), "nothing is renewed")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := begin(t, tc.from)
				tc.play(l)
				l.liveOn()
			})
		})
	}
}

func TestNothingIsSignedWithAStagedCA(t *testing.T) {
	t.Parallel()
	const server = testnode.PKIDir + "etcd/server.crt"
	for name, age := range map[string]time.Duration{"nothing is due": time.Minute, "etcd's certificate is due": 300 * day} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := begin(t, origin{Rotation: true, Age: day, ControlPlaneAge: day})
				l.RunEtcd()
				l.Pass(age)
				l.ReplaceEtcdCA()
				before := l.Read(server)
				for _, args := range []string{"run phase control-plane --unattended --offline", "run phase control-plane --offline"} {
					r := l.run(command{Args: args})
					l.require(r.exit != exitOK && r.said("was replaced with a different CA after etcd started") && !r.said("Nothing to do"), "the run names the CA, and fails")
					l.require(bytes.Equal(l.Read(server), before), "etcd keeps the certificate that it trusts")
				}
			})
		})
	}
}

func TestAKeyThatEveryoneMayReadIsReported(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		l := begin(t, dueControlPlane)
		orFail(t, os.Chmod(l.Path(testnode.AdminConf), 0o644))
		l.want(exitOK, command{Args: "run --renew-control-plane"}, "KeyExposed: every user of this node can read the private key in "+testnode.AdminConf)
		orFail(t, os.Chmod(l.Path("/etc/kubernetes"), 0o700))
		l.require(!l.want(exitOK, askStatus).said("KeyExposed"), "a private directory hides it")
	})
}
