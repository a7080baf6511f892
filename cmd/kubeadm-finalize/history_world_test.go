package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	day = testpki.Day
	// lifetime is that of every certificate in a history.
	lifetime = 100 * day
	// timerPeriod is far longer than the real timer's, but within the last tenth of a lifetime.
	timerPeriod = 8 * day
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Cleanup(func())
	Fatalf(string, ...any)
}

// origin is the node with which a history begins. Its kubelet works.
type origin struct {
	Rotation, Embedded bool
	Age                time.Duration // of the kubelet's certificate
	ControlPlaneAge    time.Duration // zero on a worker
	Version            string        // of its API server; one that does not reload if empty
}

// life plays a history on one machine, and checks the rules for changing a node after every run.
type life struct {
	*testnode.Machine
	origin
	t          tester
	kubeconfig []byte // as it was at the beginning
	replaced   string // State.Files before the tool's latest change, unless that has been taken back
}

func begin(t tester, from origin) *life {
	dir, err := os.MkdirTemp("", "machine")
	if err != nil {
		t.Fatalf("%v", err)
	}
	l := &life{Machine: testnode.NewMachine(dir), origin: from, t: t}
	t.Cleanup(func() {
		l.Close()
		os.RemoveAll(dir)
	})
	l.API.Change(func(b *testnode.Behaviour) { b.Lifetime = lifetime })
	l.install()
	return l
}

// install does what "kubeadm init" or "kubeadm join" does.
func (l *life) install() {
	l.SetRotation(l.Rotation)
	pair := l.Mint(-l.Age, lifetime)
	l.Store(pair.PEM())
	l.Point(testnode.Current, testnode.Current)
	if !l.Rotation {
		l.Remove(testnode.CertDir)
	}
	if l.Embedded || !l.Rotation {
		l.Embed(pair)
	}
	if l.ControlPlaneAge > 0 {
		l.AddControlPlane(cmp.Or(l.Version, "1.30"), -l.ControlPlaneAge, lifetime)
	}
	l.kubeconfig = l.Read(testnode.KubeletConf)
	l.StartKubelet()
	l.Pass(time.Minute)
	l.require(l.State().Works, "the node works at the beginning")
}

func (l *life) require(holds bool, rule string) {
	l.t.Helper()
	if !holds {
		l.t.Fatalf("%s\n%+v\nbroken rule: %s", l.History(), l.origin, rule)
	}
}

// revert is another tool that puts the first kubelet.conf back.
func (l *life) revert() {
	l.Write(testnode.KubeletConf, l.kubeconfig)
	l.Note("kubelet.conf is put back")
}

// stageEndpoint names a server in kubelet.conf that is not up yet, or the real one again.
func (l *life) stageEndpoint(staged bool) {
	from, to := ":16443", ":6443"
	if staged {
		from, to = to, from
	}
	if content := string(l.Read(testnode.KubeletConf)); strings.Contains(content, from) {
		l.Write(testnode.KubeletConf, []byte(strings.Replace(content, from, to, 1)))
		l.Note("kubelet.conf is edited to name port " + to)
	}
}

// mishap is something that happens while a command runs.
type mishap string

const (
	signalled     mishap = "SIGTERM"
	killed        mishap = "SIGKILL"
	adminStops    mishap = "an administrator stops the kubelet"
	adminDeletes  mishap = "an administrator deletes the Node"
	serverLeaves  mishap = "an API outage begins"
	runtimeIsBack mishap = "the fault ends"
	adminStages   mishap = "an administrator edits the kubelet's configuration"
	clockIsSet    mishap = "the clock is set right"
)

// command is one run of the tool. Its mishap, if any, comes Delay after the first line that holds At.
type command struct {
	Args   string
	Mishap mishap
	At     string
	Delay  time.Duration
	// LaterChanges is how many changes are due after the first, each with a restart of its own.
	LaterChanges int
}

func (c command) unattended() bool {
	return strings.Contains(c.Args, "--unattended") || strings.Contains(c.Args, "--before-start")
}

// result is what a command did.
type result struct {
	command
	exit          int
	output        string
	befell        bool // the mishap happened
	returned      bool // the kubelet's files went back to those that the tool's previous change had replaced
	acts          []testnode.Act
	before, after testnode.State
}

// said looks for words of the tool. Some history must make it print them: see wording.
func (r result) said(text string) bool {
	wording.seek(text)
	return strings.Contains(r.output, text)
}

// leaked looks for an input of the test's own, which no run may print.
func (r result) leaked(input string) bool { return strings.Contains(r.output, input) }

// undid reports whether the run took back a change to the kubelet's files.
func (r result) undid() bool {
	restarts := 0
	for _, act := range r.acts {
		if act.Service == "kubelet" {
			restarts++
		}
	}
	return r.Args != "rollback" && (r.returned || restarts > 1+r.LaterChanges)
}

func (l *life) run(c command) result {
	l.t.Helper()
	l.Note(fmt.Sprintf("$ %+v", c))
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()

	r := result{command: c, before: l.State()}
	var program *testnode.Program
	var befell atomic.Bool
	happen := func() {
		befell.Store(true)
		l.Note(string(c.Mishap))
		switch c.Mishap {
		case killed:
			program.Kill()
			interrupt()
		case signalled:
			interrupt()
		case adminStops:
			l.StopKubelet()
		case adminDeletes:
			l.DeleteNode()
		case serverLeaves:
			l.SetOutage(true)
		case adminStages:
			l.StageSetting("kubelet", false)
		case clockIsSet:
			l.SetClock(0)
		case runtimeIsBack:
			l.SetFault(testnode.NoFault)
		}
	}
	if c.Mishap != "" {
		wording.seek(c.At)
	}
	cancelMishap := func() bool { return false }
	program = l.NewProgram(func(line string) {
		first := c.Mishap != "" && strings.Contains(line, c.At) && !r.said(c.At)
		r.output += line
		if first && c.Delay == 0 {
			happen()
		} else if first {
			cancelMishap = time.AfterFunc(c.Delay, happen).Stop
		}
	})
	args := slices.Concat([]string{"kubeadm-finalize", "--rootfs", program.Root}, strings.Fields(c.Args))
	r.exit = execute(machine.With(ctx, program), process{args: args, stdout: program, stderr: program, now: l.Now})
	cancelMishap()
	program.Kill()
	r.befell, r.acts, r.after = befell.Load(), program.Acts(), l.State()
	r.returned = l.trackFiles(r)
	wording.hear(r.output)
	l.Note(fmt.Sprint("exit ", r.exit))
	l.checkRules(r)
	return r
}

// trackFiles follows the kubelet's files through a run, and reports whether a change of the tool's was taken back.
func (l *life) trackFiles(r result) (returned bool) {
	files := r.before.Files
	for _, act := range append(slices.Clone(r.acts), testnode.Act{State: r.after}) {
		switch {
		case act.Files == files:
		case act.Files == l.replaced || r.Args == "rollback":
			returned, l.replaced = true, ""
		default:
			l.replaced = files
		}
		files = act.Files
	}
	return returned
}

// checkRules holds a run to the rules in docs/architecture.md, by what the machine knows and the tool does not.
func (l *life) checkRules(r result) {
	l.t.Helper()
	before, after := r.before, r.after
	disturbed := func(by ...mishap) bool { return r.befell && slices.Contains(by, r.Mishap) }
	// What happens in the instant between a check and the act cannot be helped.
	justNow := func(by mishap) bool { return disturbed(by) && (r.Delay > 0 || r.At == "Restarting") }

	for _, act := range r.acts {
		if act.Service == "kubelet" {
			l.require(!act.Works || !act.Swap, "a working kubelet is not restarted while swap is on")
			l.require(!act.Works || !act.Fatal || !r.unattended() || time.Until(act.HeldUntil) <= lifetime/10,
				"an unattended run restarts a working kubelet onto a new setting only in the last tenth of its certificate's life")
			l.require(!act.Works || act.Reachable, "a working kubelet is not restarted onto a server that does not answer")
			l.require(!r.unattended() || !act.Stopped, "an unattended run does not start a stopped kubelet")
			l.require(!r.unattended() || act.Registered || !act.Reachable || justNow(adminDeletes), "an unattended run does not bring back a deleted Node")
		} else {
			l.require(!act.Fatal || !r.unattended() || time.Until(act.HeldUntil) <= 7*day,
				"an unattended run restarts a static pod onto a new setting only in its certificate's last days")
			l.require(act.Up && act.Fault != testnode.RuntimeDown || justNow(adminStops), "no static pod is ended unless a kubelet is up to start it again")
		}
	}
	reachable := !disturbed(serverLeaves) && before.Reachable && before.PodsDown == 0
	if (reachable || r.unattended()) && r.Args != "rollback" {
		renewed, lastDays := after.PodsExpire.After(before.PodsExpire), min(time.Until(before.PodsExpire), time.Until(before.LoopbackExpires)) <= 7*day
		excused := lastDays || len(before.Outdated) > 0
		l.require(!renewed || excused || before.Turn != testnode.Peer || after.Turn != testnode.Peer, "a control plane is not renewed in another node's turn")
		unfinished := after.PodsDown > 0 || slices.ContainsFunc(after.Outdated, func(name string) bool { return name != "kubelet" })
		l.require(!renewed || excused || !unfinished || after.Turn == testnode.Name, "an unfinished renewal keeps the turn")
	}
	l.checkSuccess(r)
	if strings.Contains(r.Args, "--dry-run") || r.Args == "status" {
		l.require(len(r.acts) == 0 && after.Files == before.Files && after.PodsExpire.Equal(before.PodsExpire), "a dry run changes nothing")
		return
	}

	if r.undid() {
		l.require(before.BadSetting || !slices.Contains([]testnode.FaultKind{testnode.NoFault, testnode.SlowStart, testnode.SlowStartUp}, before.Fault), "a change is undone only if the kubelet has failed on it")
		hurried := r.befell || strings.Contains(r.Args, "--timeout")
		backToTheNew := l.replaced != ""
		l.require(hurried || backToTheNew || after.Works || after.Up && !after.Reachable, "the old files stay only if they do better")
	}
	if r.Args != "rollback" {
		l.require(!after.Expires.Before(before.Expires) || r.undid(), "no certificate is traded for one that expires sooner")
	}
	if disturbed(killed) {
		return
	}

	l.require(r.exit != exitFailed || after.Files == before.Files, "after exit 1 the files are as they were")
	l.require(r.exit != exitFailed || len(r.acts) == 0 || after.Works || r.befell, "after exit 1 a kubelet that was restarted works")
	if r.exit == exitOK && (r.said("Proven") || len(r.acts) > 0 || after.Files != before.Files) && !disturbed(adminStops, adminDeletes, serverLeaves) {
		l.require(after.Works && after.PodsDown == 0, "a change that is called proven works")
		for _, name := range after.Outdated {
			l.require(r.unattended() && slices.Contains(after.Staged, name), "a change that is called proven is loaded, unless its restart waits for a staged setting")
		}
		l.Pass(5 * time.Second)
		l.require(l.State().Works, "a kubelet that is called proven stays up")
	}
}

// checkSuccess requires that exit code 0 means a working node, except where the manual says otherwise.
func (l *life) checkSuccess(r result) {
	l.t.Helper()
	filesOnly := strings.Contains(r.Args, "--offline") || strings.Contains(r.Args, "--before-start")
	leftAlone := r.unattended() && r.after.Stopped
	// A Lease stays good for 40 seconds, and nothing else tells a node of a kubelet that has only just stopped reporting.
	worksOrJustDid := r.after.Works || r.after.Up && r.after.LeaseIsFresh && r.after.Registered && r.after.Reachable
	if r.exit != exitOK || r.befell || filesOnly || leftAlone || worksOrJustDid {
		return
	}
	l.require(strings.Contains(r.Args, "--dry-run"), "exit code 0 means that the node works")
	l.checkRepairable(r)
}

// checkRepairable follows a dry run that has exited 0 on a broken node with the real one, which must repair it.
func (l *life) checkRepairable(dry result) {
	l.t.Helper()
	r := l.run(command{Args: strings.Replace(dry.Args, "--dry-run", "", 1)})
	// A dry run also exits 0 if a change is due on a node that has a second trouble, which no run cures. Then the change must be real.
	state := dry.after
	notOurs := state.Fault != testnode.NoFault || state.BadSetting || state.Stopped || !state.Reachable
	changed := !r.untouched() || r.renewedPods()
	l.require(r.after.Works || notOurs && changed, "a dry run exits 0 on a broken node only if a real run has a repair for it")
}

// timer runs the service as a node that is to heal itself has it.
func (l *life) timer() result {
	l.t.Helper()
	if l.ControlPlaneAge > 0 {
		return l.run(command{Args: "run --unattended --renew-control-plane"})
	}
	return l.run(command{Args: "run --unattended"})
}

// boot starts the kubelet with the pre-start hook in its unit.
func (l *life) boot() {
	l.t.Helper()
	l.StopKubelet()
	l.run(command{Args: "run --before-start"})
	l.StartKubelet()
	l.Pass(time.Minute)
}

// liveOn ends every trouble that is not ours to repair. From then on the timer alone must finish what
// is owed, and keep the node from expiring for more than a lifetime.
func (l *life) liveOn() {
	l.t.Helper()
	l.SetFault(testnode.NoFault)
	l.CorrectSettings()
	l.SetOutage(false)
	l.stageEndpoint(false)
	l.RestorePeer()
	if state := l.State(); !state.Works {
		l.StartKubelet()
	}
	l.Pass(time.Minute)
	if time.Until(l.State().Expires) < time.Hour && l.ControlPlaneAge == 0 {
		return // it has no source of certificates
	}

	l.require(l.run(command{Args: "run --unattended"}).exit == exitOK, "a plain run finishes what is owed")
	status := l.run(command{Args: "status"})
	outdated := slices.DeleteFunc(status.after.Outdated, func(name string) bool { return name == "kubelet" })
	for _, pod := range outdated {
		l.require(slices.Contains(status.after.Staged, pod), "any later run restarts the static pods, except onto a staged setting")
	}
	l.require(!status.said("ProofOwed") || len(outdated) > 0, "nothing else stays owed")
	l.require(status.after.Turn == "" || len(outdated) > 0, "any later run that finishes the renewal gives the turn back")
	period := timerPeriod
	if len(l.State().Staged) > 0 && l.ControlPlaneAge > 0 {
		period = 6 * day // the restart of a pod waits until the last seven
	}
	for range (lifetime + 2*period) / period {
		l.require(l.timer().exit == exitOK, "the timer succeeds on a sound node")
		l.Pass(period)
		state := l.State()
		l.require(state.Works && state.Expires.After(time.Now()), "a node whose timer runs never reaches expiry")
		l.require(l.ControlPlaneAge == 0 || state.PodsExpire.After(time.Now()), "a control plane whose timer runs never reaches expiry")
	}
}
