package main

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

var (
	healthyWorker   = origin{Rotation: true, Age: day}
	afterInit       = origin{Rotation: true, Embedded: true, Age: day}
	unpivotedWorker = origin{Rotation: true, Embedded: true, Age: 75 * day} // so old that even the timer restarts it at once
	dueWorker       = origin{Age: 75 * day}
	dueControlPlane = origin{Rotation: true, Age: day, ControlPlaneAge: 80 * day}
	bothDue         = origin{Age: 75 * day, ControlPlaneAge: 80 * day}

	byTimer   = command{Args: "run --unattended"}
	byHand    = command{Args: "run"}
	askStatus = command{Args: "status"}
)

// want runs a command, and requires its exit code, its mishap, and each text in its output.
func (l *life) want(exit int, c command, texts ...string) result {
	l.t.Helper()
	r := l.run(c)
	l.require(r.exit == exit && r.befell == (c.Mishap != ""), fmt.Sprintf("%+v exits %d", c, exit))
	for _, text := range texts {
		l.require(r.said(text), "the output holds "+text)
	}
	return r
}

func (r result) renewed() bool { return r.after.Expires.After(r.before.Expires) }

func (r result) untouched() bool { return len(r.acts) == 0 && r.after.Files == r.before.Files }

// TestHistories holds the histories whose outcome is fixed more closely than the rules fix it.
// Each is also held to the rules, and must leave a node that its timer keeps alive.
func TestHistories(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"a kubelet that exits after its first Lease renewal is no proof": {unpivotedWorker, func(l *life) {
			l.SetFault(testnode.DiesAfterLease)
			l.want(exitUnproven, byTimer)
		}},
		"the new files stay if the old ones do no better": {dueWorker, func(l *life) {
			l.SetFault(testnode.RuntimeDown)
			l.require(l.want(exitUnproven, byTimer, "Restoring").renewed(), "the renewal stays")
			l.SetFault(testnode.NoFault)
			l.Pass(time.Minute)
			l.require(l.want(exitOK, byTimer, "Proven").untouched(), "only the proof is left")
		}},
		"our own undo is no revert": {dueWorker, func(l *life) {
			l.SetFault(testnode.RejectsChange)
			l.want(exitFailed, byTimer, "restored")
			l.SetFault(testnode.NoFault)
			l.require(l.want(exitOK, byTimer, "Proven").renewed(), "the next run renews")
		}},
		"the pre-start hook does not repeat it, since it could not undo it": {unpivotedWorker, func(l *life) {
			l.SetFault(testnode.RejectsChange)
			l.want(exitFailed, byTimer, "restored")
			l.boot()
			l.require(l.State().Works, "the node boots")
		}},
		"a change that keeps failing is tried once a day, until it is urgent": {dueWorker, func(l *life) {
			l.SetFault(testnode.PreStartRejectsChange)
			l.want(exitFailed, byTimer)
			l.want(exitFailed, byTimer)
			l.require(l.want(exitOK, byTimer, "rolled back 2 times").untouched(), "the third run holds back")
			l.want(exitFailed, byHand)
			l.Pass(day)
			l.want(exitFailed, byTimer)
			l.Pass(15 * day)
			l.want(exitFailed, byTimer)
			l.want(exitFailed, byTimer)
		}},
		"a later run undoes a change on which the kubelet fails": {dueWorker, func(l *life) {
			l.SetFault(testnode.RejectsChange)
			l.run(command{Args: "run", Mishap: killed, At: "Restarting", Delay: 5 * time.Second})
			l.Pass(time.Hour)
			l.require(l.want(exitUnproven, byTimer, "restored").after.Works, "the node is back")
		}},
		"a signal during a slow restart is no failure": {dueWorker, func(l *life) {
			l.SetFault(testnode.SlowStart)
			l.require(l.want(exitUnproven, command{Args: "run --unattended", Mishap: signalled, At: "Restarting", Delay: time.Second}).renewed(), "the renewal stays")
			l.Pass(time.Minute)
			l.require(l.want(exitOK, byTimer, "Proven").untouched(), "only the proof is left")
		}},
		"a short timeout is no failure": {dueWorker, func(l *life) {
			l.SetFault(testnode.SlowStart)
			l.require(l.want(exitUnproven, command{Args: "run --timeout 5s"}).renewed(), "the renewal stays")
		}},
		"an outage during the proof is no failure": {dueWorker, func(l *life) {
			l.SetFault(testnode.SlowStart)
			r := l.want(exitUnproven, command{Args: "run", Mishap: serverLeaves, At: "Restarting", Delay: time.Second})
			l.require(r.renewed(), "the renewal stays")
		}},
		"a kubelet that is stopped while the timer waits stays stopped": {dueWorker, func(l *life) {
			r := l.want(exitUnproven, command{Args: "run --unattended", Mishap: adminStops, At: "Getting a certificate"}, "does not start it")
			l.require(r.renewed() && r.after.Stopped, "the files are repaired, and the kubelet is stopped")
		}},
		"so does one that is stopped at the last moment": {dueWorker, func(l *life) {
			l.require(l.want(exitUnproven, command{Args: "run --unattended", Mishap: adminStops, At: "Restarting"}).after.Stopped, "it is stopped")
		}},
		"and one that is stopped during the proof": {dueWorker, func(l *life) {
			l.SetFault(testnode.SlowStart)
			r := l.want(exitUnproven, command{Args: "run", Mishap: adminStops, At: "Restarting", Delay: time.Second})
			l.require(r.renewed() && r.after.Stopped, "the renewal stays, and the kubelet is stopped")
		}},
		"only a person brings back a deleted Node": {dueWorker, func(l *life) {
			l.DeleteNode()
			l.Pass(time.Minute)
			l.require(l.want(exitFailed, byTimer, "the cluster has no Node").untouched(), "the timer holds back")
			l.require(l.want(exitOK, byHand, "Proven").after.Registered, "the Node is back")
		}},
		"nor does the repair of an expired certificate": {origin{Age: 99 * day}, func(l *life) {
			l.GiveCAKey()
			l.Pass(2 * day)
			l.DeleteNode()
			l.StartKubelet()
			l.Pass(time.Minute)
			l.require(l.run(byTimer).untouched(), "the timer holds back")
			l.Pass(time.Minute)
			l.require(!l.State().Registered, "the Node stays deleted")
			l.want(exitOK, byHand, "Proven")
		}},
		"a working kubelet is not restarted onto a staged endpoint": {healthyWorker, func(l *life) {
			l.stageEndpoint(true)
			l.Pass(time.Minute)
			l.require(l.run(byTimer).after.Works && l.run(byHand).after.Works, "the kubelet still works")
		}},
		"no static pod is ended without a kubelet": {dueControlPlane, func(l *life) {
			l.SetFault(testnode.RuntimeDown)
			l.StartKubelet()
			l.Pass(time.Minute)
			l.require(l.want(exitUnproven, command{Args: "run --renew-control-plane --timeout 60s"}).after.PodsDown == 0, "the pods run on")
		}},
		"nor without a container runtime": {dueControlPlane, func(l *life) {
			l.SetFault(testnode.RuntimeDown)
			l.require(l.want(exitUnproven, command{Args: "run --renew-control-plane"}, "container runtime").after.PodsDown == 0, "the pods run on")
		}},
		"a plain run finishes a killed renewal of the control plane": {dueControlPlane, func(l *life) {
			l.run(command{Args: "run --renew-control-plane", Mishap: killed, At: "backups/"})
			l.want(exitNeedsAction, askStatus, "ProofOwed")
			l.require(len(l.want(exitOK, byTimer, "Proven").acts) == 2, "both pods are restarted, and the kubelet is not")
		}},
		"the first repair of a node waits for its own API server": {dueControlPlane, func(l *life) {
			l.SetOutage(true)
			time.AfterFunc(2*time.Minute, func() { l.SetOutage(false) })
			l.want(exitOK, command{Args: "run --renew-control-plane"}, "Proven")
		}},
		"the rollback of a renewal restarts the static pods": {dueControlPlane, func(l *life) {
			l.want(exitOK, command{Args: "run phase control-plane"}, "Proven")
			l.Pass(time.Minute)
			l.require(!l.want(exitOK, command{Args: "rollback --dry-run"}, "Would restart").said("Would wait for this node's turn"), "a rollback takes no turn")
			l.require(len(l.want(exitOK, command{Args: "rollback"}, "Proven").acts) == 2, "both pods are restarted")
		}},
		"a revert holds back its own target alone": {bothDue, func(l *life) {
			l.want(exitOK, byTimer, "Proven")
			l.revert()
			l.StartKubelet()
			l.Pass(time.Minute)
			r := l.want(exitOK, command{Args: "run --unattended --renew-control-plane"}, "ChangeReverted")
			l.require(!r.renewed() && r.after.PodsExpire.After(r.before.PodsExpire), "only the control plane is renewed")
		}},
		"an undo takes back its own target alone": {bothDue, func(l *life) {
			l.SetFault(testnode.RejectsChange)
			r := l.want(exitUnproven, command{Args: "run --unattended --renew-control-plane"}, "restored")
			l.require(!r.renewed() && r.after.PodsExpire.After(r.before.PodsExpire) && len(r.after.Outdated) == 0, "only the control plane is renewed")
		}},
		"the pre-start hook leaves nothing owed": {unpivotedWorker, func(l *life) {
			l.boot()
			l.Pass(time.Hour)
			l.StopKubelet()
			l.require(!l.run(askStatus).said("ProofOwed") && l.want(exitFailed, byHand, "systemctl start kubelet").after.Stopped, "a stopped kubelet is left alone")
		}},
		"a proof that nobody came back for lapses": {afterInit, func(l *life) {
			l.want(exitUnproven, command{Args: "run --offline"})
			l.Pass(30 * day)
			l.StopKubelet()
			l.require(l.want(exitFailed, byHand, "systemctl start kubelet").after.Stopped, "a stopped kubelet is left alone")
		}},
		"a new installation is no revert": {unpivotedWorker, func(l *life) {
			l.want(exitOK, byTimer, "Proven")
			l.StopKubelet()
			l.Remove("/var/lib/kubelet") // as "kubeadm reset" does
			l.install()
			l.want(exitFailed, command{Args: "rollback"}, "there is no backup")
			l.want(exitOK, byTimer, "Updating", "Proven")
		}},
		"nor is a clone of the disk": {unpivotedWorker, func(l *life) {
			l.Write("/etc/machine-id", []byte("first\n"))
			l.want(exitOK, byTimer, "Proven")
			l.Write("/etc/machine-id", []byte("second\n"))
			l.want(exitFailed, command{Args: "rollback"}, "from another machine")
			l.revert()
			l.want(exitOK, byTimer, "Updating", "Proven")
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
