// Package repair is the engine that carries out the changes that the phases have planned. It follows "Rules for
// changing a node" in docs/architecture.md. It handles credentials and services through the interfaces of package plan.
//
// To prove a service means to wait until it is seen working with its current files. The ledger is the state that runs
// keep on the node. It records restarts, proofs and publications as pending until they are done, so that any later run
// can finish them. For the pre-start hook, see plan.KubeletStart. For the Gate, see plan.Gate.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// DefaultTimeout limits a run whose context has no deadline.
const DefaultTimeout = 2 * time.Minute

const (
	// maxAttempts limits the attempts of one run. A run starts over if a file changes after the run has read it.
	// Usually it is the kubelet that changes the file.
	maxAttempts = 5
	// maxFactsAge is how old the facts may be when the run gets the lock. Older facts are gathered again, because
	// another run may have restarted and proven a service in the meantime. Newer facts cannot have missed a whole
	// restart and proof, because that work always takes longer than this limit.
	maxFactsAge = 200 * time.Millisecond
)

// ErrUnproven marks an error that leaves work unfinished. Usually the node has been changed, but has not been seen to
// work. ErrUnproven also marks a partial success: the run has made the edits of a change, or restarted or proven a
// service, but one of its changes or publications has failed.
//
// After any other error from the engine, the files of the kubelet and of the other services are as the run found them.
// The run may still have written other files, such as the ledger or a file that a publication edits.
var ErrUnproven = errors.New("the change is made, but not proven")

// ErrYetToStart explains why a successful repair by the pre-start hook is not proven.
var ErrYetToStart = errors.New("the kubelet has not started yet")

// Options say which node to repair, and how.
type Options struct {
	Surveyor survey.Surveyor
	Policy   plan.Policy

	// Phases are run by kubeadm's runner. Selection says which of them to run or skip.
	Phases    []kubeadm.Phase
	Selection kubeadm.RunnerOptions

	// Observe gathers the first facts. It may wait before it does so, for example until a new kubelet has received its
	// first certificate. If Observe is nil, the facts are gathered immediately.
	Observe func(context.Context, *plan.Plan) (*diagnosis.Facts, error)

	// Label is the prefix of progress lines at the start of the run. The default is "kubelet-finalize". When the run
	// works on a change, the name of that change's phase replaces the prefix.
	Label string
	// Say prints a line of progress. It may be nil.
	Say func(phase, text string)
}

// Outcome is what a run has done, or in a dry run would do.
type Outcome struct {
	NodeName string
	// Facts are the facts that the last plan was based on, or nil.
	Facts *diagnosis.Facts
	// Edits are the edits that remain in place at the end of the run.
	Edits []change.Edit
	// Backup is the path of the backup that holds the previous files.
	Backup string
	// Restarted names the services that were restarted.
	Restarted []string
	// RolledBack means that the run has undone all of its own edits, and has proven the services afterwards. The
	// function Rollback never sets this field.
	RolledBack bool
	// Verified means that the API server accepts the kubelet's credential, and that the kubelet renews its Lease with
	// it.
	Verified bool
	// Findings are the findings that remain after the run.
	Findings []api.Finding
}

// Changed reports whether the run changed a file or restarted a service. It is false if the run was rolled back.
func (o Outcome) Changed() bool { return !o.RolledBack && (len(o.Edits) > 0 || len(o.Restarted) > 0) }

// Then returns the outcome of two runs in a row.
func (o Outcome) Then(later Outcome) Outcome {
	later.NodeName, later.Backup = cmp.Or(later.NodeName, o.NodeName), cmp.Or(later.Backup, o.Backup)
	later.Facts, later.RolledBack = cmp.Or(later.Facts, o.Facts), later.RolledBack && !o.Changed()
	later.Edits = slices.Concat(o.Edits, later.Edits)
	later.Restarted = append(slices.Clone(o.Restarted), slices.DeleteFunc(later.Restarted, func(name string) bool { return slices.Contains(o.Restarted, name) })...)
	return later
}

// run is the state of one invocation of the engine.
type run struct {
	Options
	ledger  ledger.Ledger
	plan    *plan.Plan     // the latest plan
	writer  *ledger.Writer // nil until the lock is held and there is something to do
	steps   []step         // the steps of the committed job
	phaseOf map[plan.Change]string
	tidied  bool
	// asked means that the run has tried to enter the Gate. refusal is the error if that failed.
	asked   bool
	refusal error
	said    sets.Set[string] // the notes already printed, because each new plan repeats them
	outcome Outcome
}

// Run repairs the node. The outcome is filled in whether or not there is an error.
func Run(ctx context.Context, options Options) (Outcome, error) {
	return perform(ctx, options, (*run).repair)
}

// repair is the main flow: observe the node, plan, take the lock, enter the Gate, obtain certificates, write the
// files, restart and prove the services, and publish the result.
func (r *run) repair(ctx context.Context) (err error) {
	if r.optedOut() {
		r.say("Doing nothing, because " + install.OptOutFile + " exists")
		return nil
	}
	defer func() {
		if errors.Is(err, errNotJoined) {
			r.say("Doing nothing, because " + err.Error())
			err = nil
		}
	}()
	if r.Policy.Trigger == plan.KubeletStart {
		if done, err := r.idleOffline(ctx); done {
			return err
		}
	}

	// The first plan is made without the lock, so that a node that needs no repair does not even get a lock file.
	next, err := r.prepare(ctx, r.Observe)
	if err != nil || next.empty() && !r.mustLeave() || r.Policy.DryRun {
		return r.describe(next, err)
	}
	unlock, err := r.lock(ctx)
	if errors.Is(err, ledger.ErrBusy) && r.Policy.Trigger == plan.KubeletStart {
		r.say("Doing nothing, because " + err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	defer func() { err = r.leave(ctx, err) }()

	// Start over if a file changes between reading and writing, for example because the kubelet rotates its
	// certificate.
	for attempt := 1; ; attempt++ {
		if attempt > 1 || !r.factsStillHold() {
			next, err = r.prepare(ctx, observeAtOnce)
		}
		if err == nil {
			next, err = r.enter(ctx, next)
		}
		if err != nil || next.empty() {
			return r.describe(next, err)
		}
		err = r.carryOut(ctx, next)
		if !errors.Is(err, change.ErrStale) || errors.Is(err, ErrUnproven) {
			return err
		}
		if attempt == maxAttempts {
			return remedy.With(err, "stop the program that keeps changing that file, then run this again")
		}
		r.say(fmt.Sprintf("Reading the node's files again, because %v", err))
	}
}

// carryOut performs the job. The caller must hold the lock.
func (r *run) carryOut(ctx context.Context, next job) error {
	r.announce(next)
	if err := r.openWriter(); err != nil {
		return err
	}
	next, err := r.obtain(ctx, next)
	if err != nil {
		return r.describe(next, err)
	}
	r.announce(next)
	r.steps = next.steps
	if err := r.commit(ctx, next); err != nil {
		return err
	}
	if next.idle() {
		_ = r.describe(next, nil) // it returns only the error that it is given
		return r.publish(ctx, next.publications)
	}
	defer r.tidy()

	failed, err := r.activate(ctx, next.actions)
	if failed != nil {
		return r.undo(ctx, failed, next.actions, err)
	}
	if err == nil {
		err = r.publish(ctx, next.publications)
	}
	// A change that failed is more important to report than a change that is not proven yet.
	return Unproven(cmp.Or(next.failure, err))
}

// perform runs work with a deadline, and then collects the findings that remain.
func perform(ctx context.Context, options Options, work func(*run, context.Context) error) (Outcome, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	r := newRun(options)
	err := r.secureKeys(ctx, work(r, ctx))

	facts := r.plan.Facts
	r.outcome.Facts = facts
	if r.writer != nil && (r.outcome.Changed() || r.outcome.Verified) {
		// The facts are from before the work was done, so observe the node again.
		facts = nil
		if ctx.Err() == nil {
			r.Surveyor.Thorough = true
			facts, _ = r.Surveyor.Take(ctx) // the outcome is still valid without findings
		}
	}
	if facts != nil {
		r.outcome.Findings = facts.Findings()
		err = cmp.Or(err, r.checkResult(facts))
	}
	return r.outcome, err
}

func newRun(options Options) *run {
	if options.Say == nil {
		options.Say = func(string, string) {}
	}
	options.Label = cmp.Or(options.Label, "kubelet-finalize")
	if options.Observe == nil {
		options.Observe = observeAtOnce
	}
	options.Surveyor.AfterUpgrade = options.Policy.Occasion == plan.AfterUpgrade
	return &run{Options: options, ledger: ledger.Ledger{Root: options.Surveyor.Root}, plan: &plan.Plan{}, said: sets.New[string]()}
}

func (r *run) optedOut() bool {
	return r.Policy.Unattended() && r.Surveyor.Root.Exists(install.OptOutFile)
}

// idleOffline lets the pre-start hook finish without contacting the API server, if the files need no repair or the
// node is still joining. The network may not be up yet, and waiting for it would delay the kubelet.
func (r *run) idleOffline(ctx context.Context) (done bool, err error) {
	offline := newRun(r.Options)
	offline.Surveyor.Offline = true
	next, err := offline.prepare(ctx, observeAtOnce)
	r.plan, r.outcome = offline.plan, offline.outcome
	if err == nil && next.idle() {
		r.sayIdle()
		return true, nil
	}
	return errors.Is(err, errNotJoined), err
}

// factsStillHold reports whether the facts that were gathered before taking the lock can still be used.
func (r *run) factsStillHold() bool {
	facts := r.plan.Facts
	state, err := r.ledger.State(facts.Installation)
	return err == nil && reflect.DeepEqual(state, facts.Ledger) && survey.Unchanged(r.Surveyor.Root, facts.Node) == nil &&
		r.Surveyor.Now().Sub(facts.Now) < maxFactsAge
}

func (r *run) lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = r.ledger.Lock(ctx, false)
	if errors.Is(err, ledger.ErrBusy) && r.Policy.Trigger != plan.KubeletStart {
		r.say("Waiting for another run of kubeadm-finalize to finish")
		unlock, err = r.ledger.Lock(ctx, true)
	}
	return unlock, ledger.WriteFailed(err)
}

func (r *run) openWriter() (err error) {
	r.writer, err = r.ledger.Open(r.plan.Facts.Installation)
	return ledger.WriteFailed(err)
}

// state returns the ledger's state from memory. It must not call Ledger.State.
//
// Ledger.State compares the stored marker (a random ID of this kubeadm installation) with the marker in the facts. If
// they differ, it concludes that "kubeadm reset" has run, and ignores the stored state. That conclusion is wrong if
// Writer.Mark has stored a new marker since the facts were gathered.
func (r *run) state() ledger.State {
	if r.writer == nil {
		return r.plan.Facts.Ledger
	}
	return r.writer.State()
}

func (r *run) say(text string) { r.Say(r.Label, text) }

// workOn labels the following progress lines with the phase of the first step that matches, if any.
func (r *run) workOn(steps []step, matches func(step) bool) {
	if at := slices.IndexFunc(steps, matches); at >= 0 {
		r.Label = cmp.Or(steps[at].phase, r.Label)
	}
}

// bestEffort prints an error and continues. It is for bookkeeping whose failure must not stop a repair in progress.
func (r *run) bestEffort(err error) {
	if err != nil {
		r.say("Continuing despite this error: " + err.Error())
	}
}

// Unproven wraps err in ErrUnproven. Use it for an error that occurred after the node's files were changed. It keeps
// the error's advice to the user (remedy.Of), and returns nil for nil.
func Unproven(err error) error {
	if err == nil || errors.Is(err, ErrUnproven) {
		return err
	}
	return remedy.With(fmt.Errorf("%w: %w", ErrUnproven, err), cmp.Or(remedy.Of(err), "run this again; it will finish the change and check that it works"))
}

// Unfinished makes err match ErrUnproven if changed is true. Unlike Unproven, it does not alter the error's text.
func Unfinished(err error, changed bool) error {
	if err == nil || !changed {
		return err
	}
	return unfinished{err}
}

type unfinished struct{ error }

func (u unfinished) Unwrap() []error { return []error{u.error, ErrUnproven} }
