package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// activate restarts the services and proves them, and clears the debt of each that is proven. If the
// error is that one has failed on its files, it also returns that service.
//
// All restarts come before the first proof, because a kubelet cannot be proven until its API server
// is back. A restart that is refused is tried again if another service has been proven since: that
// may have been the API server.
func (r *run) activate(ctx context.Context, actions []action) (failed plan.Service, err error) {
	facts := r.plan.Facts
	switch {
	case len(actions) == 0 && !facts.HasKubelet():
		r.say("No kubelet runs under this root, so nothing is restarted or proven")
		return nil, nil
	case len(actions) == 0:
		r.outcome.Verified = facts.Works()
		return nil, nil
	case r.Policy.Trigger == plan.KubeletStart:
		return nil, ErrYetToStart
	}
	// Whatever was restarted, the node works only if its first service does.
	if first := r.plan.Services[0]; actions[0].service != first && facts.HasKubelet() {
		actions = slices.Insert(slices.Clone(actions), 0, action{service: first, kind: plan.Proof})
	}

	actions = standbysFirst(ctx, actions)

	for len(actions) > 0 {
		var ready, refused []action
		var refusal error
		for _, d := range actions {
			switch err := r.restart(ctx, d); {
			case errors.Is(err, plan.ErrFailed):
				return d.service, err
			case err != nil:
				refused, refusal = append(refused, d), cmp.Or(refusal, err)
			default:
				ready = append(ready, d)
			}
		}
		if len(ready) == 0 {
			return nil, refusal
		}
		for _, d := range ready {
			if err := r.prove(ctx, d.service); errors.Is(err, plan.ErrFailed) {
				return d.service, err
			} else if err != nil {
				return nil, cmp.Or(refusal, err)
			}
		}
		actions = refused
	}
	r.outcome.Verified = facts.HasKubelet()
	return nil, nil
}

// standbysFirst moves the restarts of replicas that may lead to the end, and keeps the order otherwise.
func standbysFirst(ctx context.Context, actions []action) []action {
	var first, last []action
	for _, d := range actions {
		if replica, elects := d.service.(plan.Replica); elects && d.kind == plan.Restart && replica.MayLead(ctx) {
			last = append(last, d)
		} else {
			first = append(first, d)
		}
	}
	return append(first, last...)
}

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

// workFor labels the lines about a service with the phase that has replaced its files, or else with one that looks after it.
func (r *run) workFor(service plan.Service) {
	r.workOn(r.steps, func(s step) bool { return len(s.edits) > 0 })
	r.workOn(r.steps, func(s step) bool { return len(r.outcome.Edits) == 0 && slices.Contains(s.Affects(), service) })
	r.workOn(r.steps, func(s step) bool { return len(readBy(service, s.edits)) > 0 })
}
