package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const keepPresent = "keep the present files; if they do not work:  kubeadm-finalize run"

// NewestBackup stands for the number of whichever backup is the latest.
const NewestBackup = 0

// Rollback restores the backup of that number, if the node would work from it now, and restarts and proves the
// services that read it. The phases only register those services; any changes that they plan are not made.
func Rollback(ctx context.Context, options Options, number int) (Outcome, error) {
	return perform(ctx, options, func(r *run, ctx context.Context) error { return r.rollback(ctx, number) })
}

func (r *run) rollback(ctx context.Context, number int) (err error) {
	// As in a repair, a refusal must write nothing, not even the lock.
	next, _, err := r.prepareRollback(ctx, number)
	if err != nil || r.Policy.DryRun {
		return r.describe(next, err)
	}
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer func() { err = r.leave(ctx, err) }()
	next, backup, err := r.prepareRollback(ctx, number)
	if err != nil {
		return err
	}
	if next.idle() {
		r.say(fmt.Sprintf("Nothing to do: the files are as they were before the change of backup %d", backup.ID))
		return nil
	}
	if err := r.openWriter(); err != nil {
		return err
	}

	r.say(fmt.Sprintf("Restoring %q", backup.Path()))
	if err := r.apply(next.edits(), next, r.Surveyor.Now()); err != nil {
		return err
	}
	r.outcome.Edits, backup.RolledBack = next.edits(), true
	r.bestEffort(r.writer.SaveBackup(backup))
	if files := r.plan.Facts.Node; files != nil && plan.Touches(next.edits(), files.Kubeconfig.File.Path) {
		r.bestEffort(r.writer.Update(func(state *ledger.State) { state.Replaced.RolledBack = true }))
	}
	if _, err = r.activate(ctx, next.actions); err == nil {
		err = r.publish(ctx, next.publications)
	}
	return Unproven(err)
}

// chooseBackup returns the backup of that number, and those that were made after it, newest first.
func (r *run) chooseBackup(number int) (chosen ledger.Backup, later []ledger.Backup, err error) {
	ids, err := r.ledger.BackupIDs()
	switch {
	case err != nil:
		return chosen, nil, err
	case len(ids) == 0:
		return chosen, nil, remedy.With(errors.New("there is no backup in "+ledger.Dir), "nothing; no run has changed this node")
	case number == NewestBackup:
		number = ids[0]
	case !slices.Contains(ids, number):
		return chosen, nil, remedy.With(fmt.Errorf("there is no backup %d in %s", number, ledger.Dir), "see which there are:  kubeadm-finalize rollback --list")
	}
	for _, id := range ids[:slices.Index(ids, number)] {
		backup, err := r.ledger.Backup(id)
		if err != nil {
			return chosen, nil, err
		}
		later = append(later, backup)
	}
	chosen, err = r.ledger.Backup(number)
	return chosen, later, err
}

// checkLaterBackups refuses to restore a backup from under a later change that builds on it.
func checkLaterBackups(chosen ledger.Backup, later []ledger.Backup) error {
	if slices.ContainsFunc(later, func(backup ledger.Backup) bool { return backup.Staged }) {
		return remedy.With(fmt.Errorf("%s is from before a stage of a CA's rotation, which one node cannot take back alone", chosen.Path()), keepPresent)
	}
	for _, backup := range later {
		shared := slices.IndexFunc(backup.Edits, func(edit change.Edit) bool { return plan.Touches(chosen.Edits, edit.Path) })
		if shared >= 0 && !backup.RolledBack {
			return remedy.With(fmt.Errorf("%s has been changed again since backup %d, by the run of backup %d", backup.Edits[shared].Path, chosen.ID, backup.ID),
				fmt.Sprintf("take the later change back first:  kubeadm-finalize rollback %d", backup.ID))
		}
	}
	return nil
}

func (r *run) prepareRollback(ctx context.Context, number int) (job, ledger.Backup, error) {
	backup, later, err := r.chooseBackup(number)
	if err == nil {
		err = r.newPlan(ctx, observeAtOnce)
	}
	if err != nil {
		return job{}, backup, err
	}
	facts := r.plan.Facts
	r.outcome.Backup, r.plan.MustWork = backup.Path(), true
	switch {
	case facts.Node == nil && facts.EtcdHost == nil:
		return job{}, backup, facts.NotAMember()
	case backup.Staged:
		return job{}, backup, remedy.With(fmt.Errorf("%s is from a stage of a CA's rotation, which one node cannot take back alone", backup.Path()),
			"to see this node's stage:  kubeadm-finalize ca status\nto go back:                kubeadm-finalize ca rotate back --until STAGE")
	case backup.ID < facts.Ledger.FirstBackup:
		return job{}, backup, remedy.With(fmt.Errorf("%s is from another installation or machine", backup.Path()),
			"nothing; no run has changed this installation. The backup holds old keys, and can be deleted")
	}
	if err := checkLaterBackups(backup, later); err != nil {
		return job{}, backup, err
	}
	edits, err := r.reversal(ctx, backup, backup.Edits)
	if err != nil {
		return job{}, backup, err
	}
	// The debts are those of a rollback that was killed.
	next := job{steps: []step{{edits: edits}}, actions: r.actions(ctx, edits, nil, true)}
	next.publications = r.publications(next)
	return next, backup, nil
}

// reversal returns the edits that take back some of a backup's, or why that would leave the node worse.
func (r *run) reversal(ctx context.Context, backup ledger.Backup, made []change.Edit) ([]change.Edit, error) {
	root := r.Surveyor.Root
	var edits []change.Edit
	for _, edit := range change.Reverse(made) {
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
	restored, err := r.Surveyor.Preview(ctx, r.plan.Facts, edits)
	if err != nil {
		return nil, err
	}
	if err := restored.WouldBeWorseThan(r.plan.Facts); err != nil {
		return nil, remedy.With(fmt.Errorf("the backup of %s would not work now: %w", pki.Moment(backup.Time), err), keepPresent)
	}
	return edits, nil
}

// undo gives a service that has failed its previous files, whether this run or an earlier one
// replaced them. Whatever else the change holds stays, and so do the other duties.
//
// Only a try can show whether the files are to blame, since the cause may as well be a container
// runtime that is down. If the service fails on the previous files too, it gets the new ones back.
func (r *run) undo(ctx context.Context, failed plan.Service, actions []action, failure error) error {
	backup, edits, err := r.undoable(ctx, failed)
	if err != nil {
		r.say("Not rolling back: " + err.Error())
	}
	if len(edits) == 0 {
		return Unproven(failure)
	}
	restart := action{service: failed, kind: plan.Restart}
	made, undoneBefore := r.outcome.Edits, r.writer.State().Undone

	// This is recorded first, so that no later run can take the old files for somebody's revert.
	err = r.writer.Update(func(state *ledger.State) {
		for _, edit := range edits {
			if edit.Replaces() {
				state.SetUndone(edit.Path, ledger.Undone{Times: state.Undone[edit.Path].Times + 1, At: r.Surveyor.Now().UTC()})
			}
		}
	})
	if err == nil {
		r.say(fmt.Sprintf("Restoring %q, because %v", backup.Path(), failure))
		err = r.apply(edits, job{actions: []action{restart}}, r.Surveyor.Now())
	}
	if err != nil {
		r.say("Not rolling back: " + err.Error())
		return Unproven(failure)
	}
	r.markRolledBack(backup, len(readBy(failed, backup.Edits)) == len(backup.Edits))
	r.outcome.Edits = slices.DeleteFunc(slices.Clone(made), func(edit change.Edit) bool { return failed.Reads(edit.Path) })

	others := slices.DeleteFunc(slices.Clone(actions), func(d action) bool { return d.service == failed })
	failedAgain, err := r.activate(ctx, slices.Insert(others, 0, restart))
	if failedAgain == failed {
		r.say(fmt.Sprintf("Going back to the new files, because %s does no better with the previous ones", failed))
		if err := r.apply(change.Reverse(edits), job{actions: []action{restart}}, r.Surveyor.Now()); err != nil {
			return Unproven(err)
		}
		r.outcome.Edits = made
		r.markRolledBack(backup, false)
		r.bestEffort(r.writer.Update(func(state *ledger.State) { state.Undone = undoneBefore }))
		r.bestEffort(r.restart(ctx, restart))
		return Unproven(failure)
	}

	// Exit 1 promises the files that the run found, and a service that was seen to work with them.
	restored := remedy.With(fmt.Errorf("%s %w with the new files, so the previous ones are restored", failed, plan.ErrFailed), remedy.Of(failure))
	if len(readBy(failed, made)) == 0 {
		r.outcome.Edits = append(r.outcome.Edits, edits...)
	}
	if err != nil {
		restored = fmt.Errorf("%w, and those are not proven either: %s", restored, err.Error())
	}
	if r.outcome.Verified = false; len(r.outcome.Edits) > 0 || err != nil {
		return Unproven(restored)
	}
	r.outcome.RolledBack = true
	return restored
}

// undoable returns the backup of the change for which the service is owed a proof, and the edits
// that take back the service's part of it. There are none if the debt is for no change of ours.
func (r *run) undoable(ctx context.Context, failed plan.Service) (ledger.Backup, []change.Edit, error) {
	backup, err := r.ledger.NewestBackup()
	pending := r.writer.State().PendingFor(failed.Name())
	if err != nil || backup.RolledBack || pending.IsZero() || !backup.Time.Equal(pending.Since.Truncate(time.Second)) {
		return backup, nil, err
	}
	if backup.Staged {
		return backup, nil, errors.New("the other nodes may rely on this stage of the rotation")
	}
	edits, err := r.reversal(ctx, backup, readBy(failed, backup.Edits))
	return backup, edits, err
}

func (r *run) markRolledBack(backup ledger.Backup, rolledBack bool) {
	backup.RolledBack = rolledBack
	r.bestEffort(r.writer.SaveBackup(backup))
}
