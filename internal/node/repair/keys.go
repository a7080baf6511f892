package repair

import (
	"context"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// SecureKeys does only the last step of a run: it moves our copies of keys to where "kubeadm reset" removes them.
// facts may be nil.
func SecureKeys(ctx context.Context, options Options, facts *diagnosis.Facts) error {
	r := newRun(options)
	if r.Policy.DryRun || r.Policy.Trigger == plan.KubeletStart || r.optedOut() {
		return nil
	}
	var moves []ledger.Move
	if facts != nil && facts.Node != nil {
		moves = facts.Node.Recovery.Misplaced
	}
	if err := r.ledger.SecureKeys(ctx, r.say, moves...); err != nil {
		return ledger.WriteFailed(fmt.Errorf("a copy of a key may survive kubeadm reset: %w", err))
	}
	return nil
}

// secureKeys ends every run, also on a node that is healthy or has been reset. result is the run's error so far.
// A failure here must not hide what became of a change, so only a run with nothing else to tell fails with it.
func (r *run) secureKeys(ctx context.Context, result error) error {
	err := SecureKeys(ctx, r.Options, r.plan.Facts)
	if result == nil && !r.outcome.Changed() {
		return err
	}
	r.bestEffort(err)
	return result
}
