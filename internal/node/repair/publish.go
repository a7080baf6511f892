package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// publications returns those of the plan that go with a job. The pre-start hook has no time for any.
func (r *run) publications(next job) []plan.Publication {
	return slices.DeleteFunc(slices.Clone(r.plan.Publications), func(p plan.Publication) bool {
		return r.Policy.Trigger == plan.KubeletStart || p.OnlyAfterChange && next.idle() || p.NeedsTurn && r.refusal != nil
	})
}

// publish tells the cluster of files that are in place and proven. Whatever it does not finish stays pending.
func (r *run) publish(ctx context.Context, publications []plan.Publication) error {
	for _, publication := range publications {
		if r.Surveyor.Offline {
			r.say(fmt.Sprintf("Only a run without --offline tells the cluster of the %s", publication.Subject))
			continue
		}
		switch err := r.publishOne(ctx, publication); {
		case errors.Is(err, plan.ErrQueued) && r.Policy.Unattended():
			r.say(fmt.Sprintf("The next run tells the cluster of the %s, because %v", publication.Subject, err))
		case err != nil:
			return fmt.Errorf("the cluster has not been told of the %s: %w", publication.Subject, err)
		}
	}
	return nil
}

func (r *run) publishOne(ctx context.Context, publication plan.Publication) error {
	// A job that has not needed the turn so far takes it only now, because its proof may have waited for the API server.
	if publication.NeedsTurn && r.plan.Gate != nil && !r.asked {
		if r.asked, r.refusal = true, r.plan.Gate.Enter(ctx, r.writer, plan.ToPublish); r.refusal != nil {
			return r.refusal
		}
	}
	edits, err := publication.Publish(ctx)
	if err != nil {
		return err
	}
	if err := change.Apply(r.Surveyor.Root, edits); err != nil {
		return ledger.WriteFailed(err)
	}
	r.outcome.Edits = append(r.outcome.Edits, edits...)
	r.sayEdits(edits)
	r.bestEffort(r.writer.Update(func(state *ledger.State) { state.SetUnpublished(publication.Name, "") }))
	return nil
}
