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

// commit backs up, records what will be owed, edits, and records what was done, in that order.
// Once it has begun, a signal does not stop it.
func (r *run) commit(ctx context.Context, next job) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := survey.Unchanged(r.Surveyor.Root, r.plan.Facts.Node); err != nil {
		return err
	}
	// The backup and the debts get one time, by which a later run finds the backup that a debt is for.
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
		r.bestEffort(r.writer.RemoveBackup(backup)) // or failures would crowd out the real ones
		return err
	}
	if r.outcome.Edits = edits; len(backup.Edits) > 0 {
		r.outcome.Backup = backup.Path()
		r.say(fmt.Sprintf("The previous files are kept in %q", backup.Path()))
	}
	return err
}

// apply edits the files, after it has recorded the job's restarts and publications as pending. If it fails
// without ErrUnproven, files and state are as they were.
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
			case d.inherited:
			case d.kind == plan.Restart:
				state.AddPending(name, ledger.Pending{Since: now.UTC(), Deadline: d.service.Deadline().UTC()}, boot)
			case d.kind == plan.Proof && state.PendingFor(name).IsZero(): // it reloads its files by itself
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

// tidy does the bookkeeping that need not delay a restart. It comes before any debt is cleared, so
// that a run that is killed in it leaves the next a reason to do it again.
func (r *run) tidy() {
	if !r.tidied {
		r.tidied = true
		r.bestEffort(r.writer.Mark())
		r.bestEffort(r.writer.PruneBackups())
	}
}
