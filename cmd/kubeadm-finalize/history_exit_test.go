package main

import (
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

var (
	byPhase   = command{Args: "init phase kubelet-finalize all"}
	byUpgrade = command{Args: "upgrade node --certificate-renewal=false"}
	byDryRun  = command{Args: "run --dry-run"}
	firstStep = regexp.MustCompile(`to fix it: .*`)
)

// allFail requires that every way to run the phases fails, changes nothing, and gives the first step of "status".
func (l *life) allFail(texts ...string) {
	l.t.Helper()
	step := firstStep.FindString(l.want(exitNeedsAction, askStatus, texts...).output)
	for _, c := range []command{byHand, byPhase, byUpgrade, byDryRun} {
		r := l.want(exitFailed, c, texts...)
		l.require(r.untouched() && !r.said("Nothing to do"), "nothing is changed, and that is not called good")
		l.require(step != "" && firstStep.FindString(r.output) == step, "the next step is that of status: "+step)
	}
}

// TestExitCodes holds the histories in which the files are sound, and the node still does not work.
func TestExitCodes(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"a stopped kubelet fails every run but the timer's": {healthyWorker, func(l *life) {
			l.StopKubelet()
			l.allFail("systemctl start kubelet")
			l.want(exitOK, byTimer)
			l.want(exitOK, command{Args: "run --offline"})
		}},
		"an API server that is down fails them all": {healthyWorker, func(l *life) {
			l.SetOutage(true)
			l.allFail("cannot be reached")
			l.want(exitFailed, byTimer)
		}},
		"a kubelet that keeps exiting is quoted, and not restarted": {healthyWorker, func(l *life) {
			l.SetFault(testnode.DiesAfterLease)
			l.StartKubelet()
			for _, pause := range []time.Duration{time.Minute, 200 * time.Millisecond} { // also at a moment in which it runs
				l.Pass(pause)
				l.allFail("keeps exiting", string(testnode.DiesAfterLease))
			}
			l.SetOutage(true)
			l.allFail("keeps exiting")
		}},
		"a Node that is NotReady for another reason is mentioned": {healthyWorker, func(l *life) {
			l.SetFault(testnode.RuntimeDown)
			l.want(exitOK, askStatus, "NotReady: container runtime is down")
			l.want(exitOK, byPhase, "NotReady: container runtime is down")
		}},
		"the phase waits for an API server that is coming": {healthyWorker, func(l *life) {
			l.SetOutage(true)
			time.AfterFunc(50*time.Second, func() { l.SetOutage(false) })
			l.want(exitOK, byPhase, "Waiting for the API server")
		}},
		"also in its proof": {afterInit, func(l *life) {
			time.AfterFunc(70*time.Second, func() { l.SetOutage(false) })
			l.want(exitOK, command{Args: byPhase.Args, Mishap: serverLeaves, At: "Restarting"}, "Proven")
		}},
		"an upgrade waits for its own API server, which the new kubelet restarts": {origin{Rotation: true, Age: day, ControlPlaneAge: day}, func(l *life) {
			time.AfterFunc(25*time.Second, func() { l.SetOutage(false) })
			l.want(exitOK, command{Args: "upgrade node", Mishap: serverLeaves, At: "backups/"}, "Waiting for the API server", "Proven")
		}},
		"a run waits for an API server whose certificate was just made by hand": {origin{Rotation: true, Age: day, ControlPlaneAge: day}, func(l *life) {
			l.SetOutage(true)
			l.IssueLeaf("apiserver", nil, 0, lifetime)
			l.Pass(time.Second)
			time.AfterFunc(40*time.Second, func() { l.SetOutage(false) })
			l.want(exitOK, byHand, "Waiting for the API server")
			l.want(exitOK, command{Args: "run --renew-control-plane"})
		}},
		"our own rollback is not another tool": {afterInit, func(l *life) {
			l.want(exitOK, byHand, "Proven")
			l.want(exitOK, command{Args: "rollback"})
			l.require(!l.want(exitNeedsAction, askStatus, "rollback\" has undone").said("other tool"), "it is called a rollback")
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
