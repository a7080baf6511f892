package repair

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
)

const keepPresent = "keep the present files; if they do not work:  kubeadm-finalize run"

// Rollback restores the latest backup, if the kubelet would start and authenticate from it now.
func Rollback(ctx context.Context, options Options) (report.Outcome, error) {
	r := newRun(options)
	return r.finish(ctx, r.rollback)
}

func (r *run) rollback(ctx context.Context) error {
	// As in a repair, a refusal must write nothing, not even the lock.
	next, _, err := r.prepareRollback(ctx)
	if err != nil {
		return err
	}
	if r.DryRun {
		r.forecast(next)
		return nil
	}
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	next, backup, err := r.prepareRollback(ctx)
	if err != nil {
		return err
	}
	if next.idle() {
		r.say("Nothing to do: the files are as they were before the last change")
		return nil
	}
	if err := r.restore(next, backup); err != nil {
		return err
	}
	return r.activate(ctx, next)
}

func (r *run) prepareRollback(ctx context.Context) (job, journal.Backup, error) {
	ids, err := r.folder.BackupIDs()
	if err != nil {
		return job{}, journal.Backup{}, err
	}
	if len(ids) == 0 {
		return job{}, journal.Backup{}, remedy.With(errors.New("there is no backup in "+journal.Dir), "nothing; no run has changed this node")
	}
	backup, err := r.folder.Backup(ids[0])
	if err != nil {
		return job{}, backup, err
	}
	facts, err := r.Surveyor.Take(ctx)
	if err != nil {
		return job{}, backup, err
	}
	r.plan.Facts, r.outcome.NodeName, r.outcome.Backup = facts, facts.Name, backup.Path()
	if facts.Node == nil {
		return job{}, backup, facts.Findings()[0].Err()
	}
	edits, err := r.reversal(ctx, backup)
	r.plan.Settle = facts.ProofOwed() // finishes a rollback that was killed
	return r.jobOf(edits), backup, err
}

// reversal returns the edits that restore a backup, or why that would leave the node worse.
func (r *run) reversal(ctx context.Context, backup journal.Backup) ([]change.Edit, error) {
	root := r.Surveyor.Root
	var edits []change.Edit
	for _, edit := range change.Reverse(backup.Edits) {
		switch {
		case change.Expect(root, edit.Path, edit.After) == nil: // restored already, or never changed
		case change.Expect(root, edit.Path, edit.Before) != nil:
			return nil, remedy.With(fmt.Errorf("%s has been changed since the backup, by a rotation or by hand", edit.Path), keepPresent)
		default:
			edits = append(edits, edit)
		}
	}
	if len(edits) == 0 {
		return nil, nil
	}
	restored, err := r.Surveyor.Preview(ctx, r.facts(), edits)
	if err != nil {
		return nil, err
	}
	fault := restored.Fault()
	if expired := restored.ExpiredLeaves(); len(expired) > len(r.facts().ExpiredLeaves()) {
		fault = fmt.Errorf("the control plane's certificates in it have expired: %s", strings.Join(expired, ", "))
	}
	if fault != nil {
		return nil, remedy.With(fmt.Errorf("the backup of %s would not work now: %w", diagnosis.Moment(backup.Time), fault), keepPresent)
	}
	return edits, nil
}

func (r *run) restore(next job, backup journal.Backup) error {
	r.say(fmt.Sprintf("Restoring %q", backup.Path()))
	if err := r.apply(next); err != nil {
		return err
	}
	backup.RolledBack = true
	r.bestEffort(r.folder.SaveBackup(backup))
	return nil
}

// undo takes a change back after the kubelet failed on it, if the state before still works.
func (r *run) undo(ctx context.Context, backup journal.Backup, failure error) error {
	edits, err := r.reversal(ctx, backup)
	if err != nil {
		r.say("Not rolling back: " + err.Error())
		return failure
	}
	next := job{edits: edits, restart: r.facts().Unit != nil, prove: true}
	if err := r.restore(next, backup); err != nil {
		return unproven(err)
	}
	if err := r.activate(ctx, next); err != nil {
		r.say("The kubelet does not report with its previous files either")
	}
	r.outcome.Record(nil)
	r.outcome.Verified = false
	return remedy.With(fmt.Errorf("%w with the new files, so the previous ones are restored", errKubeletFailed), "see why:  journalctl -u kubelet")
}
