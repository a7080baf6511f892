// Package repair is the engine: it carries the phases' plan through, by the rules for changing a
// node in docs/architecture.md. It knows changes, services and publications, but no kind of them and no flag.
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

// DefaultTimeout bounds a run whose context has no deadline.
const DefaultTimeout = 2 * time.Minute

const (
	// maxAttempts bounds how often a run starts over because the kubelet changed a file under it.
	maxAttempts = 5
	// maxFactsAge is too short for another run to have restarted and proven anything since the facts were taken.
	maxFactsAge = 200 * time.Millisecond
)

// ErrUnproven marks the errors after which the node is changed, but not shown to work. After any
// other error, the kubelet's files are as they were.
var ErrUnproven = errors.New("the change is made, but not proven")

// ErrYetToStart is why a good repair by the pre-start hook is not proven.
var ErrYetToStart = errors.New("the kubelet is yet to start")

// Options say which node to repair, and how.
type Options struct {
	Surveyor survey.Surveyor
	Policy   plan.Policy

	// Phases are run by kubeadm's runner, as far as Selection says.
	Phases    []kubeadm.Phase
	Selection kubeadm.RunnerOptions

	// Observe takes the first facts, and may wait for whatever the node is about to do by itself. If it is nil, nothing is waited for.
	Observe func(context.Context, *plan.Plan) (*diagnosis.Facts, error)

	// Label heads the lines of progress that belong to no change. It is "kubelet-finalize" if empty.
	Label string
	// Say prints a line of progress. It may be nil.
	Say func(phase, text string)
}

// Outcome is what a run has done, or in a dry run would do.
type Outcome struct {
	NodeName string
	// Facts are those that the last plan was made from, or nil.
	Facts *diagnosis.Facts
	// Edits are those that stand.
	Edits []change.Edit
	// Backup is the file that holds what they replaced.
	Backup string
	// Restarted names the services.
	Restarted []string
	// RolledBack says that the run has undone all of its edits again.
	RolledBack bool
	// Verified says that the API server accepts the kubelet's credential, and that the kubelet reports with it.
	Verified bool
	// Findings are what remains afterwards.
	Findings []api.Finding
}

// Changed reports whether a file was changed or a service restarted, other than for a change that is rolled back.
func (o Outcome) Changed() bool { return !o.RolledBack && (len(o.Edits) > 0 || len(o.Restarted) > 0) }

// run is one invocation.
type run struct {
	Options
	ledger  ledger.Ledger
	plan    *plan.Plan     // the latest
	writer  *ledger.Writer // once the lock is held and there is something to do
	steps   []step         // of the job that has been committed
	phaseOf map[plan.Change]string
	tidied  bool
	// asked says that the gate was tried, and refusal is why it stayed shut.
	asked   bool
	refusal error
	said    sets.Set[string] // the notes so far, which each new plan repeats
	outcome Outcome
}

// Run repairs the node. The outcome is filled in whether or not there is an error.
func Run(ctx context.Context, options Options) (Outcome, error) {
	return perform(ctx, options, (*run).repair)
}

// repair is the whole story: observe, plan, lock, take a turn, obtain, commit, restart, prove, publish.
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

	// The first look takes no lock, so that a node that needs nothing is not written to at all.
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
			return remedy.With(err, "stop whatever keeps writing it, then run this again")
		}
		r.say(fmt.Sprintf("Looking again, because %v", err))
	}
}

// carryOut does the job. The caller holds the lock.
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
	// A change that could not be made matters more than one that is merely not proven yet.
	return Unproven(cmp.Or(next.failure, err))
}

// perform does the work within a deadline, and reports what still needs action after it.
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
		facts = nil
		if ctx.Err() == nil {
			r.Surveyor.Thorough = true
			facts, _ = r.Surveyor.Take(ctx) // the outcome stands without these findings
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

// idleOffline spares the start of a healthy or a joining kubelet from waiting on a network that may not be up yet.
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

// factsStillHold reports whether the first look can stand for one under the lock.
func (r *run) factsStillHold() bool {
	facts := r.plan.Facts
	state, err := r.ledger.State(facts.Installation)
	return err == nil && reflect.DeepEqual(state, facts.Ledger) && survey.Unchanged(r.Surveyor.Root, facts.Node) == nil &&
		r.Surveyor.Now().Sub(facts.Now) < maxFactsAge
}

func (r *run) lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = r.ledger.Lock(ctx, false)
	if errors.Is(err, ledger.ErrBusy) && r.Policy.Trigger != plan.KubeletStart {
		r.say("Waiting for another run to end")
		unlock, err = r.ledger.Lock(ctx, true)
	}
	return unlock, ledger.WriteFailed(err)
}

func (r *run) openWriter() (err error) {
	r.writer, err = r.ledger.Open(r.plan.Facts.Installation)
	return ledger.WriteFailed(err)
}

// state does not read the files again: once this run has marked the installation, the facts would take them for another's.
func (r *run) state() ledger.State {
	if r.writer == nil {
		return r.plan.Facts.Ledger
	}
	return r.writer.State()
}

func (r *run) say(text string) { r.Say(r.Label, text) }

// workOn gives the lines that follow the label of the first step that matches, if there is one.
func (r *run) workOn(steps []step, matches func(step) bool) {
	if at := slices.IndexFunc(steps, matches); at >= 0 {
		r.Label = cmp.Or(steps[at].phase, r.Label)
	}
}

// bestEffort is for bookkeeping whose failure must not stop a repair that is under way.
func (r *run) bestEffort(err error) {
	if err != nil {
		r.say("Going on, although this failed: " + err.Error())
	}
}

// Unproven marks an error that comes after the node's files have changed. It keeps nil, and any next step.
func Unproven(err error) error {
	if err == nil || errors.Is(err, ErrUnproven) {
		return err
	}
	return remedy.With(fmt.Errorf("%w: %w", ErrUnproven, err), cmp.Or(remedy.Of(err), "run this again; it will finish the job and prove it"))
}

// Unfinished makes err match ErrUnproven if something was changed before it, and keeps its text.
func Unfinished(err error, changed bool) error {
	if err == nil || !changed {
		return err
	}
	return unfinished{err}
}

type unfinished struct{ error }

func (u unfinished) Unwrap() []error { return []error{u.error, ErrUnproven} }
