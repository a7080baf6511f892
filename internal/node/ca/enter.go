package ca

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// move takes one node from one stage to another, or finishes a stage that the node has already entered.
type move struct {
	from, to *rotation
	// cluster is nil if the other nodes do not need to be checked, or cannot be.
	cluster Cluster
	// out is the path of the --out file to write, or "".
	out string
	// rescues is plan.Policy.Rescue.
	rescues bool
}

// enter performs a move whose checks have passed. It is safe to repeat, because the content of the files depends only
// on the stage.
func (n *node) enter(ctx context.Context, m move) (outcome repair.Outcome, err error) {
	if err := m.to.endorse(); err != nil {
		return outcome, err
	}
	n.noteOldKeys(m.to)
	var seen view
	c := &Change{node: n, publication: n.stagePublication(m.to)}
	c.first = func() ([]change.Edit, error) { return n.begin(ctx, m, &seen) }
	if c.targets, err = n.targets(m.to); err != nil {
		return outcome, err
	}
	if m.cluster != nil {
		// Report the new stage at once, so that no other node moves in the opposite direction even if this run is
		// killed.
		c.recorded = func(ctx context.Context) error { return n.report(ctx, m.cluster, seen, m.to) }
	}
	var trials []trial
	if m.to.Stage == api.StageFinish && !n.Policy.DryRun {
		if trials, err = n.tryBeforeFinish(ctx, m); err != nil {
			return outcome, err
		}
	}
	if n.saidStage != m.to.Stage.String() { // a command that waits for its turn comes here more than once
		n.saidStage = m.to.Stage.String()
		n.say("Stage %q: %s", m.to.Stage, m.to.stage().purpose)
	}
	n.Policy.Staged, n.Policy.Rescue = true, m.rescues || m.to.Stage < m.from.Stage
	if outcome, err = n.carryOut(ctx, c); n.Policy.DryRun {
		return outcome, err
	}
	if err == nil && n.Surveyor.Offline {
		err = errOffline
	}
	if err == nil {
		n.say("This node has done the stage %q", m.to.Stage)
		n.afterStage(ctx, m.to, trials)
	}
	// If the stage was entered but not completed, mark any failure with repair.ErrUnproven: the node has changed, but
	// has not been seen to work.
	if stored, _ := n.rotation(); m.to.sameMove(stored) && !stored.Done {
		err = repair.Unproven(err)
	}
	return outcome, err
}

// begin returns the edits that record the move. The engine calls it again after taking the lock, and again once the
// node has its turn. Each call reads this node and the cluster again, because any node may have changed its stage while
// this run was waiting. It stores its view of the cluster in seen.
func (n *node) begin(ctx context.Context, m move, seen *view) ([]change.Edit, error) {
	stored, err := n.rotation()
	switch {
	case err != nil:
	case stored == nil && m.from.Rebuilt:
	// This move starts the rotation.
	case stored == nil && m.from.Moves == 0:
		err = n.checkOldCAs(m.from)
	case !m.from.sameMove(stored) && !m.to.sameMove(stored):
		err = remedy.With(errors.New("another run changed this node's stage while this command was waiting"), "to see the next step:  kubeadm-finalize ca status")
	default:
		m.to.addHandoverFiles(stored.handoverFiles()...)
	}
	if err != nil {
		return nil, err
	}
	var out []change.Edit
	if m.out != "" {
		if out, err = n.writeHandover(m.to, stored, m.out); err != nil {
			return nil, err
		}
	}
	if m.cluster != nil {
		if *seen, err = observe(ctx, m.cluster); err != nil {
			return nil, refusal(m, []string{err.Error()})
		}
		if err := n.checkWay(*seen, m.from, m.to.Stage); err != nil {
			return nil, err
		}
		if behind := seen.outOfStep(n.facts.Name, m.from, m.to.Stage); behind != nil {
			return nil, refusal(m, behind)
		}
	}
	edit, err := n.store(m.to)
	// The rotation's file is written first and contains the path of the --out file, so that every copy of a key is on
	// record.
	return append(n.unwritten([]change.Edit{edit}), out...), err
}

// stagePublication returns the publication for the stage that the node has entered. The publication tests that the
// node's API server trusts the stage's CAs, updates the cluster's objects, and only then marks the stage as done. So if
// a command fails or is killed at any point, running it again finishes the same stage. If the stage is already done,
// the publication only updates the cluster's objects.
func (n *node) stagePublication(r *rotation) plan.Publication {
	return n.publication(stageSubject, func(ctx context.Context, cluster Cluster) ([]change.Edit, error) {
		stored, err := n.rotation()
		if err != nil || r == nil || !r.sameMove(stored) {
			return nil, err // err is nil if another run has changed this node's stage
		}
		wasDone := stored.Done
		if !wasDone {
			if err := n.proveNewKeys(stored); err != nil {
				return nil, err
			}
			if err := n.proveTrust(ctx, cluster, stored); err != nil {
				return nil, err
			}
		}
		if err := n.awaitTokens(ctx); err != nil {
			return nil, err
		}
		stored.Done = true
		if err := n.publish(ctx, cluster, stored); err != nil {
			return nil, err
		}
		kept, err := n.keepAnnouncement(ctx, cluster, stored)
		if err != nil || wasDone {
			return kept, err
		}
		done, err := n.markDone(stored)
		return append(kept, done...), err
	})
}

// markDone returns the edits that mark a stage as done. If the stage ends the rotation, they delete everything that the
// rotation has stored.
func (n *node) markDone(r *rotation) ([]change.Edit, error) {
	edit, err := n.store(r)
	edits := []change.Edit{edit}
	if err == nil && r.stage().ends {
		edits, err = n.clearAway(r, edit)
		n.sayOtherCopies(r)
	}
	// A killed run may have left a key in a temporary file.
	for _, name := range rotatable {
		change.Sweep(n.root, filepath.Dir(n.keyFile(name)))
	}
	for _, path := range r.handoverFiles() {
		change.Sweep(n.root, filepath.Dir(path))
	}
	return n.unwritten(edits), err
}

// sayWhatFollows prints the next step after a successful change. A failure here must not fail the command: the
// administrator would run it again, and without --until that would enter the next stage.
func (n *node) sayWhatFollows(ctx context.Context) {
	if n.Policy.DryRun {
		return
	}
	if err := n.withCluster(ctx, func(cluster Cluster) error { return n.sayWhatRemains(ctx, cluster) }); err != nil {
		n.say("This node's change is complete, but the next command cannot be determined: %v", cmp.Or(context.Cause(ctx), err))
		n.say("To see the next step:  kubeadm-finalize ca status")
	}
}

// clearAway returns the edits that end a rotation. They remove the certificate from ca.key, and delete the --out and
// --from files and the rotation's file. By now the controller manager is proven to run with ca.crt in signingFlag, so
// it no longer reads a certificate from ca.key.
func (n *node) clearAway(r *rotation, stored change.Edit) (edits []change.Edit, err error) {
	if ca := r.of(pki.ClusterCA); ca != nil {
		signer, _ := ca.roles(r.Stage)
		edit, err := change.Replace(n.root, n.keyFile(pki.ClusterCA), []byte(signer.Key), 0o600)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	handovers, err := n.deleteHandovers(r)
	stored.After = absent
	return slices.Concat(edits, handovers, []change.Edit{stored}), err
}
