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

const keepPresent = "keep the current files; if they do not work:  kubeadm-finalize run"

// NewestBackup can be passed to Rollback as the number, to select the latest backup.
const NewestBackup = 0

// Rollback restores the backup with the given number, provided that the kubelet would work with those files now and no
// working control-plane certificate would be replaced by an unusable one. It then restarts and proves the services that
// read the files. Rollback runs the phases only to get the services, the publications and the Gate. It ignores the
// changes that they plan.
func Rollback(ctx context.Context, options Options, number int) (Outcome, error) {
	return perform(ctx, options, func(r *run, ctx context.Context) error { return r.rollback(ctx, number) })
}

func (r *run) rollback(ctx context.Context, number int) (err error) {
	// Check before taking the lock, as a repair does, so that a refused rollback writes nothing, not even the lock
	// file.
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
		r.say(fmt.Sprintf("Nothing to do: the files already match backup %d", backup.ID))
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

// chooseBackup returns the backup with the given number, and the later backups, newest first.
func (r *run) chooseBackup(number int) (chosen ledger.Backup, later []ledger.Backup, err error) {
	ids, err := r.ledger.BackupIDs()
	switch {
	case err != nil:
		return chosen, nil, err
	case len(ids) == 0:
		return chosen, nil, remedy.With(errors.New("there is no backup in "+ledger.Dir+", so there is nothing to roll back"), "to see the state of this node:  kubeadm-finalize status")
	case number == NewestBackup:
		number = ids[0]
	case !slices.Contains(ids, number):
		return chosen, nil, remedy.With(fmt.Errorf("there is no backup %d in %s", number, ledger.Dir), "to list the backups:  kubeadm-finalize rollback --list")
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

// checkLaterBackups refuses to restore a backup if a stage of a CA rotation came after it, or if a later run edited one
// of the same files and has not been rolled back.
func checkLaterBackups(chosen ledger.Backup, later []ledger.Backup) error {
	if slices.ContainsFunc(later, func(backup ledger.Backup) bool { return backup.Staged }) {
		return remedy.With(fmt.Errorf("%s is older than this node's stage of a CA rotation, and a single node cannot roll back that stage", chosen.Path()), keepPresent)
	}
	for _, backup := range later {
		shared := slices.IndexFunc(backup.Edits, func(edit change.Edit) bool { return plan.Touches(chosen.Edits, edit.Path) })
		if shared >= 0 && !backup.RolledBack {
			return remedy.With(fmt.Errorf("%s has been changed again since backup %d, by the run that created backup %d", backup.Edits[shared].Path, chosen.ID, backup.ID),
				fmt.Sprintf("roll back the later change first:  kubeadm-finalize rollback %d", backup.ID))
		}
	}
	return nil
}

// prepareRollback returns the job that restores the backup, or the reason why it must not be restored. It changes
// nothing.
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
		return job{}, backup, remedy.With(fmt.Errorf("%s was created by a stage of a CA rotation, and a single node cannot roll back that stage", backup.Path()),
			"to see this node's stage:  kubeadm-finalize ca status\nto go back:                kubeadm-finalize ca rotate back --until STAGE")
	case backup.ID < facts.Ledger.FirstBackup:
		return job{}, backup, remedy.With(fmt.Errorf("%s is from another machine, or from before the last kubeadm init or join on this machine, so it cannot be restored", backup.Path()),
			"to repair this node without the backup:  kubeadm-finalize run\nthe backup still contains old private keys, so delete it if you no longer need them")
	}
	if err := checkLaterBackups(backup, later); err != nil {
		return job{}, backup, err
	}
	edits, err := r.reversal(ctx, backup, backup.Edits)
	if err != nil {
		return job{}, backup, err
	}
	// Include pending work, so that a rollback that was killed before its restarts is finished now.
	next := job{steps: []step{{edits: edits}}, actions: r.actions(ctx, edits, nil, true), rollback: true}
	next.publications = r.publications(next)
	return next, backup, nil
}

// reversal returns the edits that undo the given edits, which are all or part of the backup's edits. It returns an
// error if a file has changed again since the backup, or if Facts.WouldBeWorseThan rejects the previous files.
func (r *run) reversal(ctx context.Context, backup ledger.Backup, made []change.Edit) ([]change.Edit, error) {
	root := r.Surveyor.Root
	var edits []change.Edit
	for _, edit := range change.Reverse(made) {
		switch {
		case change.Expect(root, edit.Path, edit.After) == nil: // already restored, or never changed
		case change.Expect(root, edit.Path, edit.Before) != nil:
			return nil, remedy.With(fmt.Errorf("%s has been changed since the backup, by certificate rotation or manually", edit.Path), keepPresent)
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
		return nil, remedy.With(fmt.Errorf("the files that were backed up on %s would not work now: %w", pki.Moment(backup.Time), err), keepPresent)
	}
	return edits, nil
}

// undo restores the previous files of a service that has failed, whether this run or an earlier run replaced them.
// Files that the service does not read keep their new content. If the previous files are restored, undo restarts the
// failed service and also performs the actions for the other services.
//
// The new files may not be the cause: the container runtime could be down, for example. The only way to find out is to
// try the previous files. There are three results:
//   - The previous files cannot all be restored. Some or all of the new files stay, and the error matches ErrUnproven.
//   - The service fails with the previous files too. The new files are put back, and the error matches ErrUnproven.
//   - Otherwise the previous files stay. The error matches ErrUnproven in three cases: some of this run's edits remain,
//     undo has reversed the edits of an earlier run, or a service could not be proven.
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

	// Record the undo before restoring the files. A later run that finds the previous files without this record would
	// conclude that somebody else has reverted the change (see Facts.Reverted).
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
		if !errors.Is(err, ErrUnproven) { // no file was restored, so this does not count as an undo
			r.bestEffort(r.writer.Update(func(state *ledger.State) { state.Undone = undoneBefore }))
		}
		r.say("The rollback has failed: " + err.Error())
		return Unproven(failure)
	}
	r.markRolledBack(backup, len(readBy(failed, backup.Edits)) == len(backup.Edits))
	r.outcome.Edits = slices.DeleteFunc(slices.Clone(made), func(edit change.Edit) bool { return failed.Reads(edit.Path) })

	others := slices.DeleteFunc(slices.Clone(actions), func(d action) bool { return d.service == failed })
	failedAgain, err := r.activate(ctx, slices.Insert(others, 0, restart))
	if failedAgain == failed {
		r.say(fmt.Sprintf("Going back to the new files, because %s also fails with the previous files", failed))
		if err := r.apply(change.Reverse(edits), job{actions: []action{restart}}, r.Surveyor.Now()); err != nil {
			return Unproven(err)
		}
		r.outcome.Edits = made
		r.markRolledBack(backup, false)
		r.bestEffort(r.writer.Update(func(state *ledger.State) { state.Undone = undoneBefore }))
		r.bestEffort(r.restart(ctx, restart))
		return Unproven(failure)
	}

	restored := remedy.With(fmt.Errorf("%s %w with the new files, so the previous files were restored", failed, plan.ErrFailed), remedy.Of(failure))
	if len(readBy(failed, made)) == 0 {
		// An earlier run replaced these files, so restoring them is a change that this run has made.
		r.outcome.Edits = append(r.outcome.Edits, edits...)
	}
	if err != nil {
		restored = fmt.Errorf("%w, but they are not proven to work either: %s", restored, err.Error())
	}
	r.outcome.Verified = false
	// An error without ErrUnproven leads to exit code 1. After an undo, that code promises that the files are as the
	// run found them, and that the service was seen to work with them.
	if len(r.outcome.Edits) > 0 || err != nil {
		return Unproven(restored)
	}
	r.outcome.RolledBack = true
	return restored
}

// undoable returns the newest backup, and the edits that restore the failed service's files from it. It returns edits
// only if the backup and the service's pending proof have the same timestamp, which shows that one run created both.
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
