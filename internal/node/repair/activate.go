package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// activate restarts the services that need it, and then proves each service. A proven service is no longer pending in
// the ledger. If a service fails with its current files (plan.ErrFailed), activate returns that service with the
// error, so that the caller can restore its previous files. With any other error, failed is nil.
//
// The work is done in rounds. Each round performs all restarts before the first proof, because the kubelet cannot be
// proven until its API server is back. A refused restart is tried again in the next round, because a service that was
// proven in the meantime may be the API server that it was waiting for. If a round contains nothing but refused
// restarts, activate returns the first refusal.
func (r *run) activate(ctx context.Context, actions []action) (failed plan.Service, err error) {
	facts := r.plan.Facts
	switch {
	case len(actions) == 0 && !facts.HasKubelet():
		r.say("No kubelet runs in the file system that was examined, so nothing is restarted or proven")
		return nil, nil
	case len(actions) == 0:
		r.outcome.Verified = facts.Works()
		return nil, nil
	case r.Policy.Trigger == plan.KubeletStart:
		// The kubelet starts only after the pre-start hook exits, so the hook cannot wait for proof.
		return nil, ErrYetToStart
	}
	// The node works only if its first service, the kubelet, works. Prove it even if only other services are
	// restarted.
	if first := r.plan.Services[0]; actions[0].service != first && facts.HasKubelet() {
		actions = slices.Insert(slices.Clone(actions), 0, action{service: first, kind: plan.Proof})
	}

	for len(actions) > 0 {
		var refused []action
		var refusal error
		for _, d := range inRestartOrder(ctx, actions) {
			switch err := r.restart(ctx, d); {
			case errors.Is(err, plan.ErrFailed):
				return d.service, err
			case err != nil:
				refused, refusal = append(refused, d), cmp.Or(refusal, err)
			}
		}
		if len(refused) == len(actions) {
			return nil, refusal
		}
		var retries []action
		for _, d := range actions {
			if slices.Contains(refused, d) {
				retries = append(retries, d)
				continue
			}
			if err := r.prove(ctx, d.service); errors.Is(err, plan.ErrFailed) {
				return d.service, err
			} else if err != nil {
				// A refused restart is the likely reason why this proof is inconclusive, so report the refusal if
				// there is one.
				return nil, cmp.Or(refusal, err)
			}
		}
		actions = retries
	}
	r.outcome.Verified = facts.HasKubelet()
	return nil, nil
}

// inRestartOrder returns a copy of the actions, sorted by plan.Order. The proofs keep the order of the services, because
// a service can work only if those before it do.
func inRestartOrder(ctx context.Context, actions []action) []action {
	order := map[plan.Service]plan.Order{}
	for _, d := range actions {
		if ordered, ok := d.service.(plan.Ordered); ok && d.kind == plan.Restart {
			order[d.service] = ordered.RestartOrder(ctx)
		}
	}
	return slices.SortedStableFunc(slices.Values(actions), func(a, b action) int { return cmp.Compare(order[a.service], order[b.service]) })
}

// restart restarts the service if the action calls for that. It records the restart in the ledger, so that a later run
// only has to prove the service. A restart that ends in plan.ErrFailed did take place, and is recorded too.
func (r *run) restart(ctx context.Context, d action) error {
	if d.kind != plan.Restart {
		return nil
	}
	name := d.service.Name()
	r.workFor(d.service)
	err := d.service.Restart(ctx)
	if err != nil && !errors.Is(err, plan.ErrFailed) {
		return err
	}
	if !slices.Contains(r.outcome.Restarted, name) {
		r.outcome.Restarted = append(r.outcome.Restarted, name)
	}
	r.bestEffort(r.writer.Update(func(state *ledger.State) {
		if pending := state.PendingFor(name); !pending.IsZero() {
			state.SetPending(name, ledger.Pending{Since: pending.Since, Restarted: true})
		}
	}))
	return err
}

// prove waits until the service is seen to work. It then clears the service's pending work.
//
// It also ends the back-off (ledger.Undone) for each file in Outcome.Edits that the service reads. The proof in
// run.undo does not end the back-off, because run.undo first removes the restored files from Outcome.Edits.
func (r *run) prove(ctx context.Context, service plan.Service) error {
	r.tidy()
	r.workFor(service)
	if err := service.Prove(ctx); err != nil {
		return err
	}
	r.Surveyor.Unreachable = nil
	r.bestEffort(r.writer.Update(func(state *ledger.State) {
		state.SetPending(service.Name(), ledger.Pending{})
		for _, edit := range readBy(service, r.outcome.Edits) {
			state.SetUndone(edit.Path, ledger.Undone{})
		}
	}))
	return nil
}

// workFor chooses the phase label for progress lines about a service. It prefers the phase that edited the service's
// files. The second choice is a phase that affects the service, but only if Outcome.Edits is empty. The last choice is
// any phase with edits. Each match below overrides the matches before it.
func (r *run) workFor(service plan.Service) {
	r.workOn(r.steps, func(s step) bool { return len(s.edits) > 0 })
	r.workOn(r.steps, func(s step) bool { return len(r.outcome.Edits) == 0 && slices.Contains(s.Affects(), service) })
	r.workOn(r.steps, func(s step) bool { return len(readBy(service, s.edits)) > 0 })
}
