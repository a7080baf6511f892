package main

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

// The histories are seeded. -rapid.seed and -rapid.checks on the command line explore further.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func TestNoHistoryLeavesANodeWorse(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		from := origin{
			Rotation:        rapid.Bool().Draw(t, "rotation"),
			Embedded:        rapid.Bool().Draw(t, "embedded"),
			Age:             oneOf(t, "age", 92*day, 75*day, day),
			ControlPlaneAge: oneOf(t, "age of the control plane", 0, 0, 80*day),
			Version:         oneOf(t, "version", "1.34", "1.30"),
		}
		events := rapid.SliceOfN(rapid.Custom(drawEvent), 3, 8).Draw(t, "events")
		rapid.SyncTest(t, func(t *rapid.T) {
			l := begin(t, from)
			for _, e := range events {
				e.play(l)
			}
			l.liveOn()
		})
	})
}

// event is a change in the world, and then a command. Most faults of an engine need both.
type event struct {
	Trouble string
	Fault   testnode.FaultKind
	Pause   time.Duration
	Command command
}

var troubles = map[string]func(*life){
	"none":            func(*life) {},
	"stop":            func(l *life) { l.StopKubelet() },
	"start":           func(l *life) { l.StartKubelet() },
	"boot":            (*life).boot,
	"outage":          func(l *life) { l.SetOutage(true) },
	"end of outage":   func(l *life) { l.SetOutage(false) },
	"Node deleted":    func(l *life) { l.DeleteNode() },
	"revert":          (*life).revert,
	"peer's turn":     func(l *life) { l.PeerTakesTurn(5 * time.Minute) },
	"peer off":        func(l *life) { l.SwitchOffPeer() },
	"staged endpoint": func(l *life) { l.stageEndpoint(true) },
	"staged setting":  func(l *life) { l.StageSetting("kubelet", true) },
	"staged pod":      func(l *life) { l.StageSetting("kube-scheduler", true) },
	"swap":            func(l *life) { l.SetSwap(true) },
}

func drawEvent(t *rapid.T) event {
	return event{
		Trouble: oneOf(t, "trouble", "none", "none", "none", "revert", "start", "stop", "boot", "outage", "end of outage", "Node deleted", "staged endpoint",
			"peer's turn", "peer off", "staged setting", "staged pod", "swap"),
		Fault: oneOf(t, "fault", testnode.NoFault, testnode.NoFault, testnode.SlowStart, testnode.SlowStartUp, testnode.DiesAfterLease,
			testnode.RuntimeDown, testnode.RejectsChange, testnode.PreStartRejectsChange),
		Pause: oneOf(t, "pause", time.Minute, time.Second, 2*time.Hour, 2*day),
		Command: command{
			Args: oneOf(t, "command", "run --unattended", "run --unattended --renew-control-plane", "run", "run --renew-control-plane",
				"upgrade node", "rollback", "status", "init phase kubelet-finalize all", "run --unattended --timeout 5s", "run --timeout 45s", "run --dry-run --renew-control-plane"),
			Mishap: oneOf(t, "mishap", "", "", killed, signalled, adminStops, serverLeaves, adminDeletes, runtimeIsBack),
			At:     oneOf(t, "at", "Restarting", "backups/", "Getting a certificate", "Restoring", "acquired the Lease"),
			Delay:  oneOf(t, "delay", 0, 500*time.Millisecond, 5*time.Second),
		},
	}
}

func (e event) play(l *life) {
	l.SetFault(e.Fault)
	troubles[e.Trouble](l)
	l.Pass(e.Pause)
	l.run(e.Command)
}
