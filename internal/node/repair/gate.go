package repair

import (
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// gated reports whether the job contains an edit or a restart for which the plan's Gate must be entered. A restart
// that has an obstacle does not count, although activate still tries that restart.
func (j job) gated() bool {
	return slices.ContainsFunc(j.steps, func(s step) bool { return isGated(s.Change) && len(s.edits) > 0 }) ||
		slices.ContainsFunc(j.actions, func(d action) bool { return isGated(d.service) && d.kind == plan.Restart && d.obstacle == nil })
}

func isGated[T any](part T) bool {
	_, gated := any(part).(plan.Gated)
	return gated
}

// enter enters the plan's Gate if the job requires it, at most once per run. It then prepares the job again, because
// the wait may have taken minutes, and because a refusal means that the gated work must be left out.
func (r *run) enter(ctx context.Context, next job) (job, error) {
	if r.asked || r.plan.Gate == nil || !next.gated() || r.Policy.Trigger == plan.KubeletStart {
		return next, nil
	}
	r.announce(next)
	if err := r.openWriter(); err != nil {
		return job{}, err
	}
	r.workOn(next.steps, func(s step) bool { return isGated(s.Change) })
	r.asked, r.refusal = true, r.plan.Gate.Enter(ctx, r.writer, plan.ToChange)
	if err := context.Cause(ctx); err != nil {
		return job{}, err
	}
	return r.prepare(ctx, observeAtOnce)
}

// mustLeave reports whether this node has entered the Gate, and so blocks the other nodes. It is false for the
// pre-start hook, which must not delay the kubelet.
func (r *run) mustLeave() bool {
	return r.plan.Gate != nil && r.plan.Gate.Entered() && r.Policy.Trigger != plan.KubeletStart
}

// leave is called at the end of every run that holds the lock. It calls Gate.Leave if mustLeave is true, and returns
// failure unchanged. If Gate.Leave fails, a later run tries again.
func (r *run) leave(ctx context.Context, failure error) error {
	if !r.mustLeave() {
		return failure
	}
	r.workOn(r.steps, func(s step) bool { return isGated(s.Change) })
	var err error
	if r.writer == nil {
		err = r.openWriter()
	}
	if err == nil {
		err = r.plan.Gate.Leave(ctx, r.writer, failure)
	}
	r.bestEffort(err)
	return failure
}
