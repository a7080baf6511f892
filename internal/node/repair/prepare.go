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

// If a change had to be undone once, that may have been bad luck, so the next run tries again. After two undos in a
// row, unattended runs try only once a day, because each attempt restarts the service and takes the node out of the
// cluster for half a minute. The pre-start hook does not try again, even after one undo. These limits do not apply to
// an urgent change.
const (
	undosBeforeBackOff = 2
	backOff            = 24 * time.Hour
)

// step is one change, together with its certificate and its edits as far as they are known.
type step struct {
	plan.Change
	phase  string // the top-level phase that planned the change
	need   *issue.Need
	result issue.Result
	// forecast means that the certificate has not been obtained yet, so the edits contain a placeholder.
	forecast bool
	edits    []change.Edit
}

// action is what one service needs.
type action struct {
	service  plan.Service
	kind     plan.Action
	obstacle error
	// inherited means that an earlier run left the action pending, and that this run's edits do not require it.
	inherited bool
	// ofEdits means that this run's edits require the action.
	ofEdits bool
}

// job is the concrete work that follows from a plan: edits, restarts, proofs and publications.
type job struct {
	steps        []step        // the changes that will be made
	held         []plan.Change // the changes that are postponed
	actions      []action
	publications []plan.Publication
	// holdsRestart means that a restart was postponed, and that none of this run's edits requires that restart.
	holdsRestart bool
	// rollback means that the job restores a backup, which is done without entering the Gate.
	rollback bool
	// failure is the error of the first change that cannot be made. The other changes still proceed.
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

// idle reports whether the job has no certificate to obtain, no file to edit, and no action for any service.
func (j job) idle() bool { return len(j.edits()) == 0 && len(j.actions) == 0 && !j.awaitsCertificate() }

// empty reports whether the job is idle and also has nothing to publish.
func (j job) empty() bool { return j.idle() && len(j.publications) == 0 }

// observer gathers the facts for a plan.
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

// newPlan observes the node and runs the phases to fill in a new plan. It fails if a finding rules out every repair,
// such as a wrong clock or an expired CA.
func (r *run) newPlan(ctx context.Context, observe observer) (err error) {
	p := &plan.Plan{Policy: r.Policy, Surveyor: &r.Surveyor, State: r.state, Say: r.say}
	r.plan, r.phaseOf = p, map[plan.Change]string{}
	p.Facts, err = observe(ctx, p)
	if r.notJoined(p.Facts, err) {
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

// runPhases runs the selected phases. It creates a new runner each time, because a runner caches its run data.
func (r *run) runPhases() error {
	runner := &kubeadm.Runner{Phases: r.labelling(r.Phases, ""), Options: r.Selection}
	runner.SetDataInitializer(func(*cobra.Command, []string) (kubeadm.RunData, error) { return r.plan, nil })
	err := runner.Run(nil)
	if err != nil && remedy.Of(err) == "" {
		return remedy.With(err, "give the full name of the sub-phase, such as kubelet-finalize/rebootstrap; --help lists the phases")
	}
	// Remove the runner's "error execution phase" prefix, which adds nothing to an error with advice (remedy.Of).
	for inner := errors.Unwrap(err); remedy.Of(inner) != ""; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err
}

// labelling wraps the phases so that they record which phase added each change. A sub-phase is recorded under the name
// of its top-level phase.
func (r *run) labelling(phases []kubeadm.Phase, parent string) []kubeadm.Phase {
	wrapped := slices.Clone(phases)
	for i, phase := range phases {
		label := cmp.Or(parent, phase.Name)
		wrapped[i].Phases = r.labelling(phase.Phases, label)
		if phase.Run != nil {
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

// obtain gets the certificates that the job needs, and assembles the job again with them in place of the placeholders.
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

// assemble turns the steps into a job, and changes nothing. It runs first with placeholder certificates, and again
// once the real certificates have been obtained.
//
// It asks each step for its edits, and decides whether the step proceeds, is postponed or has failed. It then asks
// each service which action those edits require, and previews the result.
//
// One failed step does not stop the others: its error is kept in job.failure. assemble returns an error only if r.check
// rejects the job, or if a step has failed and the job is idle.
func (r *run) assemble(ctx context.Context, steps []step) (next job, err error) {
	scopes := map[plan.Service]plan.Scope{}
	r.workOn(steps, func(step) bool { return true })
	var unmet error // the error of the first step that proceeds without the certificate that it asked for
	for _, s := range steps {
		s.edits, err = s.Edits(s.result)
		if r.refusal != nil && isGated(s.Change) {
			s.edits, err = nil, r.refusal
		}
		scope := plan.Files
		switch hold := r.hold(ctx, s, err); {
		case hold != "":
			// The step is postponed. For its services, the run only finishes the work that earlier runs left pending.
			r.plan.Note(s.phase, "Postponed: "+hold)
			next.held, scope = append(next.held, s.Change), plan.PendingWork
		case err != nil:
			// The step has failed. Its services are not restarted or proven, not even for pending work, unless another
			// step calls for that. A proof would fail too, and waiting for it would only hide the cause.
			next.failure, scope = cmp.Or(next.failure, err), plan.OwnEdits
		default:
			next.steps, unmet = append(next.steps, s), cmp.Or(unmet, s.result.Err)
		}
		for _, service := range s.Affects() {
			scopes[service] = max(scopes[service], scope)
		}
	}

	for _, d := range r.actions(ctx, next.edits(), scopes, len(steps) > 0) {
		// A restart that would load somebody else's change is dropped from the job, unless this run's edits require
		// it.
		if errors.Is(d.obstacle, plan.ErrStaged) && !d.ofEdits {
			r.plan.Note(r.Label, "Postponed: "+d.obstacle.Error())
			next.holdsRestart = true
		} else {
			next.actions = append(next.actions, d)
		}
	}
	next.publications = r.publications(next)
	if err := r.check(ctx, next); err != nil {
		// A missing certificate or a failed step is the likely cause of a failed preview, so report that first.
		return next, cmp.Or(unmet, next.failure, err)
	}
	if next.idle() && next.failure != nil {
		return next, next.failure
	}
	switch {
	case errors.Is(unmet, issue.ErrNoGain):
		r.plan.Note(r.Label, "Keeping the current certificate: "+unmet.Error())
	case unmet != nil:
		r.plan.Note(r.Label, "Continuing without a new certificate: "+unmet.Error())
	}
	return next, nil
}

// hold returns the reason why an unattended run postpones a step, or "". failure is the step's error, if any.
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
		// Postpone the edits if they require a restart that would also load somebody else's change. The exception is a
		// service that could not start with its current files: those files are repaired now. The restart is still
		// refused and stays pending, so the run ends with ErrUnproven.
		if _, obstacle := service.Action(ctx, s.edits, plan.OwnEdits); errors.Is(obstacle, plan.ErrStaged) && service.Check(facts) == nil {
			return obstacle.Error()
		}
	}
	// What follows is the back-off after an undo, which must never let a certificate expire.
	if s.Urgent() {
		return ""
	}
	for _, edit := range s.edits {
		switch undone := facts.Ledger.Undone[edit.Path]; {
		case undone.Times > 0 && r.Policy.Trigger == plan.KubeletStart:
			return fmt.Sprintf("the last change to %s failed and was rolled back; the pre-start hook does not try it again, because it cannot check the result", edit.Path)
		case undone.Times >= undosBeforeBackOff && facts.Now.Sub(undone.At).Abs() < backOff:
			return fmt.Sprintf("the change to %s failed and was rolled back %d times in a row; it will be tried again after %s",
				edit.Path, undone.Times, pki.Moment(undone.At.Add(backOff)))
		}
	}
	return ""
}

// actions asks each service what it needs after the edits, and returns the actions in restart order.
//
// scopes holds the scope of each service that a change affects. The scope of any other service is PendingWork if
// doesPendingWork is set, and otherwise OwnEdits. Callers set doesPendingWork for a rollback, and for a repair that has
// at least one step.
func (r *run) actions(ctx context.Context, edits []change.Edit, scopes map[plan.Service]plan.Scope, doesPendingWork bool) (actions []action) {
	for _, service := range r.plan.Services {
		scope, affected := scopes[service]
		if !affected && doesPendingWork {
			scope = plan.PendingWork
		}
		// The pre-start hook cannot restart anything, so it leaves pending work to a later run. A run that was refused
		// at the Gate does the same for gated services. Actions that this run's edits require stay in the job.
		if r.Policy.Trigger == plan.KubeletStart || r.refusal != nil && isGated(service) {
			scope = plan.OwnEdits
		}
		d := action{service: service}
		d.kind, d.obstacle = service.Action(ctx, edits, scope)
		if d.kind == plan.Nothing {
			continue
		}
		// Ask twice more, with narrower questions, to learn why the action is needed.
		ofEdits, _ := service.Action(ctx, edits, plan.OwnEdits)
		ofPendingWork, _ := service.Action(ctx, nil, plan.PendingWork)
		d.ofEdits = ofEdits != plan.Nothing
		d.inherited = !d.ofEdits && ofPendingWork != plan.Nothing
		actions = append(actions, d)
	}
	return actions
}

// check previews the job. It returns an error if a service could not start afterwards, or if the job consists only of
// unsafe restarts and none of them is inherited from an earlier run.
func (r *run) check(ctx context.Context, next job) error {
	edits := next.edits()
	if next.awaitsCertificate() {
		// No service could start with a placeholder certificate, so check only that the edits can be applied.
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

// readBy returns the edits to files that the service reads.
func readBy(service plan.Service, edits []change.Edit) []change.Edit {
	return slices.DeleteFunc(slices.Clone(edits), func(edit change.Edit) bool { return !service.Reads(edit.Path) })
}
