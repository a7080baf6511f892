package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// One undo may have been bad luck, so the next run tries again. After two in a row, unattended runs
// try once a day: each try costs the node a restart, and half a minute out of the cluster.
const (
	undosBeforeBackOff = 2
	backOff            = 24 * time.Hour
)

// step is one change, and how far it has come.
type step struct {
	plan.Change
	phase  string // the top-level phase that has planned it
	need   *issue.Need
	result issue.Result
	// forecast says that the need is yet to be met, so the edits hold a placeholder.
	forecast bool
	edits    []change.Edit
}

// action is what one service needs.
type action struct {
	service  plan.Service
	kind     plan.Action
	obstacle error
	// inherited says that an earlier run has left the duty, and that this one gives no new cause for it.
	inherited bool
	// ofEdits says that this run's edits call for the duty.
	ofEdits bool
}

// job is what a plan comes to.
type job struct {
	steps        []step // those that go ahead
	held         []plan.Change
	actions      []action
	publications []plan.Publication
	// holdsRestart says that a restart which needs no edit is held back.
	holdsRestart bool
	// failure is why a change cannot be made, although others can.
	failure error
}

func (j job) edits() (edits []change.Edit) {
	for _, s := range j.steps {
		edits = append(edits, s.edits...)
	}
	return edits
}

func (j job) awaitsCertificate() bool {
	return slices.ContainsFunc(j.steps, func(s step) bool { return s.forecast })
}

// idle reports whether the job leaves the node's files and services alone.
func (j job) idle() bool { return len(j.edits()) == 0 && len(j.actions) == 0 && !j.awaitsCertificate() }

// empty reports whether the job has nothing to publish either.
func (j job) empty() bool { return j.idle() && len(j.publications) == 0 }

// observer takes the facts for a plan.
type observer func(context.Context, *plan.Plan) (*diagnosis.Facts, error)

func observeAtOnce(ctx context.Context, p *plan.Plan) (*diagnosis.Facts, error) {
	return p.Surveyor.Take(ctx)
}

// prepare observes the node, runs the phases, and works out the job. It changes nothing.
func (r *run) prepare(ctx context.Context, observe observer) (job, error) {
	if err := r.newPlan(ctx, observe); err != nil {
		return job{}, err
	}
	var steps []step
	for _, planned := range r.plan.Changes {
		s := step{Change: planned, phase: r.phaseOf[planned]}
		if s.need, s.result.Err = planned.Need(ctx); s.need != nil {
			s.forecast, s.result.Pair = true, pki.Placeholder()
		}
		steps = append(steps, s)
	}
	return r.assemble(ctx, steps)
}

// newPlan has the phases make a plan from fresh facts. It refuses a node on which nothing can be judged.
func (r *run) newPlan(ctx context.Context, observe observer) (err error) {
	p := &plan.Plan{Policy: r.Policy, Surveyor: &r.Surveyor, State: r.state, Say: r.say}
	r.plan, r.phaseOf = p, map[plan.Change]string{}
	if p.Facts, err = observe(ctx, p); r.notJoined(p.Facts, err) {
		p.Facts = nil
		return errNotJoined
	} else if err != nil {
		return err
	}
	r.outcome.NodeName = p.Facts.Name
	if p.Facts.Server.State == kube.Unreachable {
		r.Surveyor.Unreachable = p.Facts.Server.Err
	}
	if blocker := p.Facts.Blocker(); blocker != nil {
		return blocker.Err()
	}
	return r.runPhases()
}

// runPhases needs a new runner each time, since a runner keeps its run data.
func (r *run) runPhases() error {
	runner := &kubeadm.Runner{Phases: r.labelling(r.Phases, ""), Options: r.Selection}
	runner.SetDataInitializer(func(*cobra.Command, []string) (kubeadm.RunData, error) { return r.plan, nil })
	err := runner.Run(nil)
	if err != nil && remedy.Of(err) == "" {
		return remedy.With(err, "name a sub-phase in full, as in kubelet-finalize/rebootstrap; --help lists the phases")
	}
	// The runner's "error execution phase" adds nothing to an error that says what to do.
	for inner := errors.Unwrap(err); remedy.Of(inner) != ""; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err
}

// labelling returns phases that also note which of them has added each change. A sub-phase counts as its parent.
func (r *run) labelling(phases []kubeadm.Phase, parent string) []kubeadm.Phase {
	wrapped := slices.Clone(phases)
	for i, phase := range phases {
		label := cmp.Or(parent, phase.Name)
		if wrapped[i].Phases = r.labelling(phase.Phases, label); phase.Run != nil {
			wrapped[i].Run = func(data kubeadm.RunData) error {
				known := len(r.plan.Changes)
				err := phase.Run(data)
				for _, added := range r.plan.Changes[known:] {
					r.phaseOf[added] = label
				}
				return err
			}
		}
	}
	return wrapped
}

// obtain gets the certificates that the job awaits, and returns the job with those in place.
func (r *run) obtain(ctx context.Context, next job) (job, error) {
	if !next.awaitsCertificate() {
		return next, nil
	}
	steps := slices.Clone(next.steps)
	for i := range steps {
		if s := &steps[i]; s.forecast {
			r.Label = s.phase
			s.forecast, s.result = false, s.need.Obtain(ctx, r.ledger, r.say)
			if s.result.Err != nil && ctx.Err() != nil {
				return job{}, s.result.Err
			}
		}
	}
	obtained, err := r.assemble(ctx, steps)
	obtained.failure = cmp.Or(next.failure, obtained.failure)
	if err == nil && obtained.idle() {
		err = obtained.failure
	}
	return obtained, err
}

// assemble works out the edits of each step, and what they mean for the services. It fails if there
// is something that should be done, and nothing that can be.
func (r *run) assemble(ctx context.Context, steps []step) (next job, err error) {
	scopes := map[plan.Service]plan.Scope{}
	r.workOn(steps, func(step) bool { return true })
	var unmet error // the first need that a step goes ahead without
	for _, s := range steps {
		if s.edits, err = s.Edits(s.result); r.refusal != nil && isGated(s.Change) {
			s.edits, err = nil, r.refusal
		}
		scope := plan.Files
		switch hold := r.hold(ctx, s, err); {
		case hold != "":
			r.plan.Note(s.phase, "Holding back: "+hold)
			next.held, scope = append(next.held, s.Change), plan.PendingWork
		case err != nil:
			// Its services could not be proven either, and waiting for that would only hide the cause.
			next.failure, scope = cmp.Or(next.failure, err), plan.OwnEdits
		default:
			next.steps, unmet = append(next.steps, s), cmp.Or(unmet, s.result.Err)
		}
		for _, service := range s.Affects() {
			scopes[service] = max(scopes[service], scope)
		}
	}

	for _, d := range r.actions(ctx, next.edits(), scopes, len(steps) > 0) {
		if errors.Is(d.obstacle, plan.ErrStaged) && !d.ofEdits {
			r.plan.Note(r.Label, "Holding back: "+d.obstacle.Error())
			next.holdsRestart = true
		} else {
			next.actions = append(next.actions, d)
		}
	}
	next.publications = r.publications(next)
	if err := r.check(ctx, next); err != nil {
		return next, cmp.Or(unmet, next.failure, err)
	}
	if next.idle() && next.failure != nil {
		return next, next.failure
	}
	switch {
	case errors.Is(unmet, issue.ErrNoGain):
		r.plan.Note(r.Label, "Keeping the present certificate: "+unmet.Error())
	case unmet != nil:
		r.plan.Note(r.Label, "Going on without a new certificate: "+unmet.Error())
	}
	return next, nil
}

// hold returns why an unattended run leaves a step out, or "".
func (r *run) hold(ctx context.Context, s step, failure error) string {
	if !r.Policy.Unattended() || len(s.edits) == 0 && failure == nil {
		return ""
	}
	if errors.Is(failure, plan.ErrQueued) {
		return failure.Error()
	}
	if hold := s.Hold(); hold != "" {
		return hold
	}
	facts := r.plan.Facts
	for _, service := range r.plan.Services {
		// If the service could not start from its present files, they are repaired now, and only the restart waits.
		if _, obstacle := service.Action(ctx, s.edits, plan.OwnEdits); errors.Is(obstacle, plan.ErrStaged) && service.Check(facts) == nil {
			return obstacle.Error()
		}
	}
	if s.Urgent() {
		return ""
	}
	for _, edit := range s.edits {
		switch undone := facts.Ledger.Undone[edit.Path]; {
		case undone.Times > 0 && r.Policy.Trigger == plan.KubeletStart:
			return fmt.Sprintf("the last change of %s was undone, and only a run that can prove it tries again", edit.Path)
		case undone.Times >= undosBeforeBackOff && facts.Now.Sub(undone.At).Abs() < backOff:
			return fmt.Sprintf("the change of %s was undone %d times in a row, and is tried again after %s",
				edit.Path, undone.Times, pki.Moment(undone.At.Add(backOff)))
		}
	}
	return ""
}

// actions asks each service what it needs. scopes has those that a change affects. The debts to the
// others are paid too if doesPendingWork is set, as it is for any run that may change something.
func (r *run) actions(ctx context.Context, edits []change.Edit, scopes map[plan.Service]plan.Scope, doesPendingWork bool) (actions []action) {
	for _, service := range r.plan.Services {
		scope, affected := scopes[service]
		if !affected && doesPendingWork {
			scope = plan.PendingWork
		}
		if r.Policy.Trigger == plan.KubeletStart || r.refusal != nil && isGated(service) {
			scope = plan.OwnEdits
		}
		d := action{service: service}
		if d.kind, d.obstacle = service.Action(ctx, edits, scope); d.kind == plan.Nothing {
			continue
		}
		ofEdits, _ := service.Action(ctx, edits, plan.OwnEdits)
		ofPendingWork, _ := service.Action(ctx, nil, plan.PendingWork)
		d.ofEdits = ofEdits != plan.Nothing
		d.inherited = !d.ofEdits && ofPendingWork != plan.Nothing
		actions = append(actions, d)
	}
	return actions
}

// check refuses a job after which a service could not start, and one that is nothing but unsafe restarts.
func (r *run) check(ctx context.Context, next job) error {
	edits := next.edits()
	if next.awaitsCertificate() {
		_, err := change.Preview(r.Surveyor.Root, edits)
		return err
	}
	worthTrying := func(d action) bool { return d.inherited || !errors.Is(d.obstacle, plan.ErrUnsafe) }
	if len(edits) == 0 && len(next.actions) > 0 && !slices.ContainsFunc(next.actions, worthTrying) {
		return next.actions[0].obstacle
	}

	concerned := slices.DeleteFunc(slices.Clone(r.plan.Services), func(service plan.Service) bool {
		restarts := slices.ContainsFunc(next.actions, func(d action) bool { return d.service == service && d.kind != plan.Proof })
		return !restarts && len(readBy(service, edits)) == 0
	})
	if len(edits) == 0 && len(concerned) == 0 {
		return nil
	}
	after, err := r.Surveyor.Preview(ctx, r.plan.Facts, edits)
	for _, service := range concerned {
		if err == nil {
			err = service.Check(after)
		}
	}
	return err
}

func readBy(service plan.Service, edits []change.Edit) []change.Edit {
	return slices.DeleteFunc(slices.Clone(edits), func(edit change.Edit) bool { return !service.Reads(edit.Path) })
}
