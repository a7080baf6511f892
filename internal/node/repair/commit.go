package repair

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
)

// commit changes the node. It creates the backup, records the restarts and publications as pending, edits the files,
// and lets each change record what it did. With this order, a later run can finish the job if this run is killed. Once
// commit has begun, a signal does not stop it.
func (r *run) commit(ctx context.Context, next job) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := survey.Unchanged(r.Surveyor.Root, r.plan.Facts.Node); err != nil {
		return err
	}
	// The backup and the pending work get the same timestamp. A later run uses it to find the backup that belongs to a
	// pending proof.
	edits, now := next.edits(), r.Surveyor.Now()
	r.workOn(next.steps, func(s step) bool { return len(s.edits) > 0 })
	var err error
	switch {
	case len(edits) > 0:
		err = r.backUpAndApply(edits, next, now)
	case len(next.actions) > 0:
		err = r.apply(nil, next, now)
	}
	if err != nil {
		return err
	}

	for _, s := range next.steps {
		if len(s.edits) > 0 {
			r.Label = s.phase
		}
		r.bestEffort(s.Record(ctx, r.writer, s.result, s.edits))
		if s.need != nil && (s.result.Err == nil || errors.Is(s.result.Err, issue.ErrNoGain)) {
			r.bestEffort(r.writer.ClearPendingKey(s.need.Slot))
		}
	}
	return nil
}

// backUpAndApply removes the temporary files of interrupted runs, backs up the files to be edited, and edits them.
func (r *run) backUpAndApply(edits []change.Edit, next job, now time.Time) (err error) {
	dirs := sets.New[string]()
	if files := r.plan.Facts.Node; files != nil {
		dirs.Insert(files.Store.Dir, filepath.Dir(files.Kubeconfig.File.Path))
	}
	for _, edit := range edits {
		dirs.Insert(filepath.Dir(edit.Path))
	}
	change.Sweep(r.Surveyor.Root, dirs.UnsortedList()...)

	backup := ledger.Backup{Time: now, Staged: r.Policy.Staged}
	backup.Edits = slices.DeleteFunc(slices.Clone(edits), func(edit change.Edit) bool { return edit.NoBackup })
	if len(backup.Edits) > 0 {
		if backup, err = r.writer.NewBackup(backup); err != nil {
			return ledger.WriteFailed(err)
		}
	}
	if err = r.apply(edits, next, now); err != nil && !errors.Is(err, ErrUnproven) {
		r.bestEffort(r.writer.RemoveBackup(backup)) // otherwise backups of failed attempts would push out the useful ones
		return err
	}
	r.outcome.Edits = edits
	if len(backup.Edits) > 0 {
		r.outcome.Backup = backup.Path()
		r.say(fmt.Sprintf("The previous files are backed up in %q", backup.Path()))
	}
	return err
}

// apply records the job's restarts and proofs as pending, and then edits the files. If there are edits, it records the
// job's publications as pending too. If it returns an error other than ErrUnproven, the files and the ledger are
// unchanged.
func (r *run) apply(edits []change.Edit, next job, now time.Time) error {
	before, boot := r.writer.State(), proc.ReadBoot(r.Surveyor.Root)
	err := r.writer.Update(func(state *ledger.State) {
		if len(edits) > 0 {
			for _, publication := range next.publications {
				state.SetUnpublished(publication.Name, publication.Subject)
			}
		}
		for _, d := range next.actions {
			switch name := d.service.Name(); {
			case d.inherited: // already recorded; keep the original timestamp
			case d.kind == plan.Restart:
				state.AddPending(name, ledger.Pending{Since: now.UTC(), Deadline: d.service.Deadline().UTC()}, boot)
			case d.kind == plan.Proof && state.PendingFor(name).IsZero():
				// The service reloads its files by itself. Restarted tells later runs that only the proof is pending.
				state.AddPending(name, ledger.Pending{Since: now.UTC(), Restarted: true}, boot)
			}
		}
	})
	if err == nil {
		err = change.Apply(r.Surveyor.Root, edits)
	}
	if errors.Is(err, change.ErrPartial) {
		return Unproven(ledger.WriteFailed(err))
	}
	if err != nil {
		r.bestEffort(r.writer.Update(func(state *ledger.State) { *state = before }))
		return ledger.WriteFailed(err)
	}
	r.sayEdits(edits)
	return nil
}

func (r *run) sayEdits(edits []change.Edit) {
	for _, edit := range edits {
		r.workOn(r.steps, func(s step) bool { return plan.Touches(s.edits, edit.Path) })
		r.say(fmt.Sprintf("%s %q", edit.Done(), edit.Path))
	}
}

// tidy does the bookkeeping that can wait until after the restarts. It runs before any pending work is cleared, so
// that if the run is killed here, the next run still has work to do and repeats the bookkeeping.
func (r *run) tidy() {
	if !r.tidied {
		r.tidied = true
		r.bestEffort(r.writer.Mark())
		r.bestEffort(r.writer.PruneBackups())
	}
}
