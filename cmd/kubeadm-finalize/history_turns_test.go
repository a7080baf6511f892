package main

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

func (r result) renewedPods() bool { return r.after.PodsExpire.After(r.before.PodsExpire) }

func (r result) restarted(services ...string) bool {
	return slices.EqualFunc(r.acts, services, func(act testnode.Act, service string) bool { return act.Service == service })
}

// TestTurns holds the histories of a control plane that has a peer. Its certificates have 20 days left.
func TestTurns(t *testing.T) {
	t.Parallel()
	renew := command{Args: "run --unattended --renew-control-plane"}
	reloading, lastDays := dueControlPlane, dueControlPlane
	reloading.Version, lastDays.ControlPlaneAge = "1.34", 94*day
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"an API server that reloads is left running": {reloading, func(l *life) {
			r := l.want(exitOK, renew, "acquired the Lease", "Proven: kube-apiserver", "Released the Lease")
			l.require(r.renewedPods() && r.restarted("kube-scheduler") && r.acts[0].Turn == testnode.Name, "only the scheduler is restarted, in this node's turn")
			l.require(!l.want(exitOK, renew, "Nothing to do").said("turn"), "a healthy node takes no turn")
		}},
		"an older one is restarted": {dueControlPlane, func(l *life) {
			l.require(l.want(exitOK, renew).restarted("kube-apiserver", "kube-scheduler"), "both are restarted")
		}},
		"one that fails to reload is no proof, and is restarted later": {reloading, func(l *life) {
			l.StopReloading()
			l.require(l.want(exitUnproven, renew, "serial number", "Keeping the Lease").after.Turn == testnode.Name, "the others are halted")
			l.want(exitNeedsAction, askStatus, "ControlPlaneOutdated: kube-apiserver has not loaded")
			l.require(l.want(exitOK, byTimer, "Released the Lease").restarted("kube-apiserver"), "the next run restarts it")
		}},
		"the loopback certificate is renewed by a restart": {reloading, func(l *life) {
			for range 4 {
				l.require(!slices.ContainsFunc(l.want(exitOK, renew).acts, func(act testnode.Act) bool { return act.Service == "kube-apiserver" }), "it is not due")
				l.Pass(72 * day)
			}
			l.want(exitOK, byTimer)
			l.want(exitOK, renew, "acquired the Lease", "Restarting kube-apiserver")
		}},
		"and its expiry is a finding": {reloading, func(l *life) {
			l.Pass(340 * day)
			l.want(exitNeedsAction, askStatus, "loopback certificate")
			l.want(exitOK, renew)
		}},
		"a node waits for the one that has the turn": {reloading, func(l *life) {
			l.PeerTakesTurn(time.Hour)
			l.require(!l.want(exitOK, renew, "Postponed", `node "cp2" is taking its turn`).renewedPods(), "the timer tries again later")
			l.want(exitFailed, command{Args: "run --renew-control-plane"}, `node "cp2" is taking its turn`)
			time.AfterFunc(time.Minute, l.RestorePeer)
			l.require(l.want(exitOK, renew, "Waiting", "acquired the Lease").renewedPods(), "it goes on afterwards")
		}},
		"a lost turn halts it until the last seven days": {reloading, func(l *life) {
			l.PeerTakesTurn(5 * time.Minute)
			l.Pass(12 * day)
			l.require(!l.want(exitFailed, renew, "has not finished", "delete lease").renewedPods(), "it is halted")
			l.Pass(day + time.Hour)
			r := l.want(exitOK, renew, "Continuing without the Lease")
			l.require(r.renewedPods() && r.after.Turn == testnode.Peer, "it renews, and leaves the halt")
		}},
		"a halt does not hold the kubelet's certificate": {bothDue, func(l *life) {
			l.PeerTakesTurn(time.Second)
			l.Pass(time.Minute)
			r := l.want(exitUnproven, renew, "has not finished")
			l.require(r.renewed() && !r.renewedPods(), "the kubelet alone is renewed")
		}},
		"every API server and etcd member must be healthy": {reloading, func(l *life) {
			l.SwitchOffPeer()
			l.require(l.want(exitFailed, renew, `the API server on node "cp2" is not ready`).after.Turn == "", "the turn is given back")
			l.SwitchOffPeerEtcd()
			l.require(!l.want(exitFailed, renew, "the etcd member").renewedPods(), "nothing is renewed")
		}},
		"but not in the last days": {lastDays, func(l *life) {
			l.SwitchOffPeer()
			l.require(l.want(exitOK, renew, "acquired the Lease").renewedPods(), "it is renewed")
		}},
		"a killed run keeps the turn for the next": {reloading, func(l *life) {
			for _, at := range []string{"acquired the Lease", "Proven: kube-scheduler"} {
				l.require(l.run(command{Args: renew.Args, Mishap: killed, At: at}).after.Turn == testnode.Name, "the turn is held")
				l.want(exitOK, byTimer, "Released the Lease")
			}
		}},
		"install turns the renewal on for the timer, unless its flag says no": {reloading, func(l *life) {
			l.require(!l.want(exitOK, byTimer).renewedPods(), "the units of an earlier release keep their meaning")
			l.Write(install.RenewalFile, nil)
			l.require(!l.want(exitOK, byHand).renewedPods(), "a run by hand is as it was")
			l.require(!l.want(exitOK, command{Args: byTimer.Args + " --renew-control-plane=false"}).renewedPods(), "the flag wins")
			l.require(l.want(exitOK, byTimer).renewedPods(), "it is renewed")
		}},
		"copies of admin.conf are named once they are stale": {reloading, func(l *life) {
			l.Write("/home/ops/.kube/config", l.Read(testnode.AdminConf))
			l.Write("/root/.kube/config", l.Read(testnode.KubeletConf))
			l.require(!l.run(askStatus).said("AdminCopyStale"), "a copy of the present file is not stale")
			r := l.want(exitOK, renew, "on other machines", "AdminCopyStale: /home/ops/.kube/config")
			l.require(!r.leaked("/root/.kube"), "another kubeconfig is no copy")
			l.want(exitNeedsAction, askStatus, "warning AdminCopyStale") // it has 20 days left
		}},
		"the pre-start hook renews only what cannot wait": {reloading, func(l *life) {
			hook := command{Args: "run --before-start --renew-control-plane"}
			l.require(!l.want(exitOK, hook).renewedPods(), "it is left to the timer")
			l.Pass(14 * day)
			l.require(l.run(hook).renewedPods(), "it is renewed")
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
