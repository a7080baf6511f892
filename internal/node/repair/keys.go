package repair

import (
	"context"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// SecureKeys performs only the last step of a run: it moves this tool's copies of private keys to a directory that
// "kubeadm reset" cleans. It does nothing in a dry run, in the pre-start hook, or in an unattended run on a node that
// has opted out. facts may be nil.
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
		return ledger.WriteFailed(fmt.Errorf("a copy of a private key may remain on this node after kubeadm reset: %w", err))
	}
	return nil
}

// secureKeys calls SecureKeys at the end of a run, even on a node that is healthy or has been reset. result is the
// run's error so far. A failure here must not hide the result of a change, so it fails the run only if the run has no
// other error and changed nothing.
func (r *run) secureKeys(ctx context.Context, result error) error {
	err := SecureKeys(ctx, r.Options, r.plan.Facts)
	if result == nil && !r.outcome.Changed() {
		return err
	}
	r.bestEffort(err)
	return result
}
