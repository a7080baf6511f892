package main

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

// TestClockSteps has a time service set the clock right while a repair is unfinished, as it does soon after a boot.
func TestClockSteps(t *testing.T) {
	t.Parallel()
	setRight := func(l *life) {
		l.SetClock(0)
		l.Pass(time.Minute)
	}
	for name, tc := range map[string]struct {
		from origin
		play func(*life)
	}{
		"a kubelet that was restarted before the step is proven after it": {dueWorker, func(l *life) {
			l.want(exitUnproven, command{Args: "run", Mishap: signalled, At: "Restarting"})
			l.Pass(time.Minute)
			setRight(l)
			l.require(l.want(exitOK, byTimer, "Proven").untouched(), "only the proof is left")
		}},
		"a step during the proof is no failure": {dueWorker, func(l *life) {
			l.require(l.want(exitOK, command{Args: "run", Mishap: clockIsSet, At: "Restarting", Delay: 400 * time.Millisecond}, "Proven").renewed(), "the renewal stays")
		}},
		"nor is it proof": {dueWorker, func(l *life) {
			l.SetFault(testnode.DiesAfterLease)
			l.want(exitUnproven, command{Args: "run", Mishap: clockIsSet, At: "Restarting", Delay: 100 * time.Millisecond})
		}},
		"a restart that the kubelet is owed stays owed": {dueWorker, func(l *life) {
			l.run(command{Args: "run", Mishap: killed, At: "backups/"})
			setRight(l)
			l.require(len(l.want(exitOK, byTimer, "Proven").acts) == 1, "the kubelet is restarted")
		}},
		"one that somebody else has made is not repeated": {dueWorker, func(l *life) {
			l.run(command{Args: "run", Mishap: killed, At: "backups/"})
			l.Pass(time.Minute)
			l.StartKubelet()
			l.Pass(time.Minute)
			setRight(l)
			l.require(l.want(exitOK, byTimer, "Proven").untouched(), "only the proof is left")
		}},
		"a restart that static pods are owed stays owed": {dueControlPlane, func(l *life) {
			l.run(command{Args: "run --renew-control-plane", Mishap: killed, At: "backups/"})
			setRight(l)
			l.require(len(l.want(exitOK, byTimer, "Proven").acts) == 2, "both pods are restarted")
		}},
	} {
		for _, ahead := range []time.Duration{15 * time.Minute, -15 * time.Minute} {
			t.Run(fmt.Sprint(name, "/", ahead), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					l := begin(t, tc.from)
					l.SetClock(ahead)
					l.Pass(time.Minute)
					tc.play(l)
					l.liveOn()
				})
			})
		}
	}
}
