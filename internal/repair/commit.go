package repair

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/survey"
)

// commit makes the job's edits, then restarts and proves. The caller holds the lock.
func (r *run) commit(ctx context.Context, next job) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	backup, err := r.write(next)
	if err != nil {
		return err
	}
	r.noteInstalled(next)
	err = r.activate(ctx, next)
	if errors.Is(err, errKubeletFailed) && backup != nil && len(r.plan.ControlPlane) == 0 {
		return r.undo(ctx, *backup, err)
	}
	return err
}

// write backs up, records what will be owed, and only then edits. The backup is nil without edits.
func (r *run) write(next job) (*journal.Backup, error) {
	facts, root := r.facts(), r.Surveyor.Root
	if err := survey.Unchanged(root, facts.Node); err != nil {
		return nil, err
	}
	if len(next.edits) == 0 {
		return nil, writeFailed(r.owe(next))
	}
	change.Sweep(root, facts.Node.Store.Dir, filepath.Dir(facts.Node.Kubeconfig.File.Path))
	backup, err := r.folder.NewBackup(r.Surveyor.Now(), next.edits)
	if err != nil {
		return nil, writeFailed(err)
	}
	if err := r.apply(next); err != nil {
		if !errors.Is(err, ErrUnproven) {
			r.bestEffort(r.folder.RemoveBackup(backup)) // or failures would crowd out the real ones
		}
		return nil, err
	}
	r.outcome.Backup = backup.Path()
	r.say(fmt.Sprintf("The previous files are kept in %q", backup.Path()))
	r.bestEffort(r.folder.PruneBackups())
	return &backup, nil
}

// apply edits the files, with the journal saying beforehand that a restart is owed.
func (r *run) apply(next job) error {
	before := r.facts().Journal
	if err := r.owe(next); err != nil {
		return writeFailed(err)
	}
	err := change.Apply(r.Surveyor.Root, next.edits)
	if err != nil && !errors.Is(err, change.ErrPartial) {
		r.bestEffort(r.saveJournal(before))
		return writeFailed(err)
	}
	r.outcome.Record(next.edits)
	if err != nil {
		return unproven(writeFailed(err))
	}
	for _, edit := range next.edits {
		r.say(fmt.Sprintf("%s %q", pastTense[edit.Action()], edit.Path))
	}
	return nil
}

var pastTense = map[string]string{"write": "Wrote", "link": "Linked", "remove": "Removed"}

func (r *run) owe(next job) error {
	record := r.facts().Journal
	if !r.facts().HasKubelet() || !next.restart && !r.plan.NeedRestart(next.edits) {
		return nil
	}
	record.Owed = journal.Owed{Since: r.Surveyor.Now().UTC()}
	return r.saveJournal(record)
}

// noteInstalled records what later runs need in order not to loop.
func (r *run) noteInstalled(next job) {
	facts := r.facts()
	record, old := facts.Journal, &facts.Node.Kubeconfig
	if plan.Touches(next.edits, old.File.Path) {
		record.Replaced = journal.Replaced{Pointed: facts.Kubelet.Rotation && old.Form != node.Pointer}
		if pair := old.Credential.Pair; pair != nil && (next.fresh != nil || r.plan.Use != nil && !pair.Same(r.plan.Use.Pair)) {
			record.Replaced.Fingerprint = pair.Fingerprint()
		}
	}
	if next.fresh != nil {
		record.Issued = r.issued
	}
	r.bestEffort(r.saveJournal(record))
	if next.fresh != nil {
		slot := journal.Renewal
		if r.Certificate != nil {
			slot = journal.Exchange
		}
		r.bestEffort(r.folder.ClearPending(slot))
	}
}

func (r *run) saveJournal(record journal.Journal) error {
	if record == r.facts().Journal {
		return nil
	}
	err := r.folder.SaveJournal(record)
	if err == nil {
		r.facts().Journal = record
	}
	return err
}

// bestEffort is for bookkeeping whose failure must not stop a repair that is under way.
func (r *run) bestEffort(err error) {
	if err != nil {
		r.say("Going on, although this failed: " + err.Error())
	}
}
