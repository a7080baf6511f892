// Package repair carries a plan through: it gets any certificate that the plan needs, refuses a
// result that the kubelet could not start from, commits, restarts the kubelet once, and proves it.
package repair

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/survey"
)

// OptOutFile keeps unattended runs and the pre-start hook from doing anything while it exists.
const OptOutFile = "/etc/kubeadm-finalize/disabled"

// DefaultTimeout bounds a run whose context has no deadline.
const DefaultTimeout = 2 * time.Minute

// maxAttempts bounds how often a run starts over because the kubelet changed a file under it.
const maxAttempts = 5

// ErrUnproven marks the errors after which the node is changed, but not shown to work. After any
// other error, the kubelet's files are as they were.
var ErrUnproven = errors.New("the change is made, but not proven")

// Options say what to repair, and with what.
type Options struct {
	Surveyor survey.Surveyor
	Progress io.Writer

	DryRun      bool
	Unattended  bool // never start a stopped kubelet or fight another tool
	BeforeStart bool // the kubelet is about to start: never wait for the lock, restart or prove
	AfterInit   bool // first wait for the certificate that a new kubelet asks for
	RenewNow    bool

	RenewControlPlane bool // also renew the control plane's expired or due certificates

	Token       string
	Certificate []byte // PEM, with or without its key
}

// Planner runs the phases. It may be called more than once, always with the same, reset, plan.
type Planner func(*plan.Plan) error

// run is one invocation.
type run struct {
	Options
	folder  journal.Folder
	planner Planner
	plan    *plan.Plan
	outcome report.Outcome
	issued  journal.Issued // the new certificate, for the journal once it is installed
	waited  bool           // for the node to mend itself, which is done once
}

func newRun(options Options) *run {
	return &run{Options: options, folder: journal.Folder{Root: options.Surveyor.Root}, plan: &plan.Plan{}, outcome: report.NewOutcome(options.DryRun)}
}

// Run repairs the node. The outcome is filled in whether or not there is an error.
func Run(ctx context.Context, options Options, planner Planner) (report.Outcome, error) {
	r := newRun(options)
	r.planner = planner
	return r.finish(ctx, r.repair)
}

// finish runs the work, and reports what still needs action after it.
func (r *run) finish(ctx context.Context, work func(context.Context) error) (report.Outcome, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	err := work(ctx)

	facts := r.plan.Facts
	if r.outcome.Changed && !r.DryRun {
		facts = nil
		if ctx.Err() == nil {
			facts, _ = r.Surveyor.Take(ctx) // the outcome stands without these findings
		}
	}
	if facts != nil {
		r.outcome.Findings = facts.Findings()
	}
	return r.outcome, err
}

func (r *run) repair(ctx context.Context) error {
	if r.automatic() && r.Surveyor.Root.Exists(OptOutFile) {
		r.say("Doing nothing, because " + OptOutFile + " exists")
		return nil
	}
	if r.BeforeStart && r.soundOffline(ctx) {
		r.say("Nothing to do")
		return nil
	}
	if err := r.await(ctx); err != nil {
		return err
	}

	// A first look without the lock, so that a node that needs nothing is not written to at all.
	next, err := r.prepare(ctx)
	if err != nil || r.DryRun || next.idle() {
		return r.perform(ctx, next, err)
	}
	unlock, err := r.lock(ctx)
	if errors.Is(err, journal.ErrBusy) && r.BeforeStart {
		r.say("Doing nothing, because " + err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()

	for attempt := 1; ; attempt++ {
		next, err = r.prepare(ctx)
		err = r.perform(ctx, next, err)
		if !errors.Is(err, change.ErrStale) || errors.Is(err, ErrUnproven) {
			return err
		}
		if attempt == maxAttempts {
			return remedy.With(err, "stop whatever keeps writing it, then run this again")
		}
		r.say(fmt.Sprintf("Looking again, because %v", err))
	}
}

func (r *run) automatic() bool { return r.Unattended || r.BeforeStart }

// soundOffline spares a healthy kubelet's start from waiting on a network that may not be up yet.
func (r *run) soundOffline(ctx context.Context) bool {
	offline := *r
	offline.Surveyor.Offline = true
	next, err := offline.prepare(ctx)
	r.outcome = offline.outcome
	return err == nil && next.idle()
}

func (r *run) lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = r.folder.Lock(ctx, !r.BeforeStart)
	if err != nil && !errors.Is(err, journal.ErrBusy) {
		err = writeFailed(err)
	}
	return unlock, err
}

func (r *run) facts() *diagnosis.Facts { return r.plan.Facts }

func (r *run) say(text string) { r.sayAs("kubelet-finalize", text) }

func (r *run) sayAs(phase, text string) { report.Progress{Out: r.Progress}.Say(phase, text) }

func writeFailed(err error) error {
	if remedy.Of(err) != "" || errors.Is(err, change.ErrStale) {
		return err
	}
	return remedy.With(err, "run this as root, with that folder writable and its disk not full")
}

// unproven marks err, keeping its remedy if it has one.
func unproven(err error) error {
	next := remedy.Of(err)
	if next == "" {
		next = "run this again; it will finish the job and prove it"
	}
	return remedy.With(fmt.Errorf("%w: %w", ErrUnproven, err), next)
}

// within returns a context that ends after limit, or once the given share of ctx's remaining time is used.
func within(ctx context.Context, limit time.Duration, share float64) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, min(limit, time.Duration(float64(time.Until(deadline))*share)))
}
