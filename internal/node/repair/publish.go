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

// publications returns the plan's publications that apply to the job. The pre-start hook publishes nothing, because it
// must not delay the kubelet.
//
// A publication that has NeedsTurn set is left out if the run was refused at the Gate, or if job.holdsRestart is set.
// While a restart is postponed, the service does not use its new files yet, so other nodes would act on the
// publication too early.
//
// This run does not record a publication as pending if it is left out here.
func (r *run) publications(next job) []plan.Publication {
	return slices.DeleteFunc(slices.Clone(r.plan.Publications), func(p plan.Publication) bool {
		return r.Policy.Trigger == plan.KubeletStart || p.OnlyAfterChange && next.idle() || p.NeedsTurn && (r.refusal != nil || next.holdsRestart)
	})
}

// publish tells the cluster about the node's files. Call it only after the job's actions, if any, have succeeded. If
// apply has recorded a publication as pending, the publication stays pending until it succeeds.
func (r *run) publish(ctx context.Context, publications []plan.Publication) error {
	for _, publication := range publications {
		if r.Surveyor.Offline {
			r.say(fmt.Sprintf("Not telling the cluster about the %s, because of --offline; run this again without that flag", publication.Subject))
			continue
		}
		switch err := r.publishOne(ctx, publication); {
		case errors.Is(err, plan.ErrQueued) && r.Policy.Unattended():
			r.say(fmt.Sprintf("The next run will tell the cluster about the %s, because %v", publication.Subject, err))
		case err != nil:
			return fmt.Errorf("the cluster has not been told about the %s: %w", publication.Subject, err)
		}
	}
	return nil
}

func (r *run) publishOne(ctx context.Context, publication plan.Publication) error {
	// If the job has not needed the Gate so far, enter it only now. The API server may have been down until the proof
	// finished.
	if publication.NeedsTurn && r.plan.Gate != nil && !r.asked {
		r.asked, r.refusal = true, r.plan.Gate.Enter(ctx, r.writer, plan.ToPublish)
	}
	if publication.NeedsTurn && r.refusal != nil {
		return r.refusal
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
