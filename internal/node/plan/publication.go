package plan

import (
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
)

// Publication is something that the cluster must be told about this node's files. The engine publishes it at the end
// of the run, while it still holds the lock. If the run restarts or proves services, all of those proofs must succeed
// first. A run with no such work publishes without a proof.
//
// If the run edits files, the engine records the publication as pending before the first edit. A later run can then
// finish it if this run fails or is killed. For that to work, a phase must add the publication to the plan whenever
// Plan.Pending returns a subject for it. A run without edits does not record the publication as pending.
//
// A publication that the engine skips from the start is not recorded either, even if the run edits files. The pre-start
// hook skips every publication. For the other cases, see OnlyAfterChange and NeedsTurn.
type Publication struct {
	// Name is the publication's key in the ledger, so it must never change. It is unique within a plan.
	Name string
	// Subject describes what is published. Messages print it after the word "the", and the ledger stores it for later
	// runs.
	Subject string
	// OnlyAfterChange skips the publication in a run that has no file to edit and no service to restart or prove.
	// It skips a pending publication too, so do not set it if Plan.Pending returns a subject.
	OnlyAfterChange bool
	// NeedsTurn makes the engine enter the plan's Gate before it publishes. The engine skips such a publication if
	// Gate.Enter has failed for ToChange, or if the run has postponed a restart that its own edits do not require. For
	// a failure with ToPublish, see Gate.Enter.
	NeedsTurn bool

	// Publish must be safe to repeat. It may return edits that record its success on the node. Those edits are not
	// backed up.
	Publish func(context.Context) ([]change.Edit, error)
}

// Publish adds a publication, or replaces the one of that name.
func (p *Plan) Publish(publication Publication) {
	p.Publications = append(slices.DeleteFunc(p.Publications, func(other Publication) bool { return other.Name == publication.Name }), publication)
}

// Pending returns the subject of the named publication if an earlier run left it unfinished, and otherwise "".
func (p *Plan) Pending(name string) string { return p.Facts.Ledger.Unpublished[name] }
