package plan

import (
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
)

// Publication is something that the cluster must be told about this node's files. The engine publishes it after the
// proof, under the lock. It is recorded as pending before the first edit, so that a later run can finish it after
// a kill or an error. For that, a phase adds it to the plan whenever Plan.Pending names it.
type Publication struct {
	// Name is its key in the ledger, so it must never change. A plan has one publication of each name.
	Name string
	// Subject says what is published, in messages and to a later run. It follows the word "the".
	Subject string
	// OnlyAfterChange leaves it out of a run that edits and restarts nothing.
	OnlyAfterChange bool
	// NeedsTurn says that it is published only after the plan's Gate is entered.
	NeedsTurn bool

	// Publish must be safe to repeat. It returns any edits that record its success on the node. Those get no backup.
	Publish func(context.Context) ([]change.Edit, error)
}

// Publish adds a publication, or replaces the one of that name.
func (p *Plan) Publish(publication Publication) {
	p.Publications = append(slices.DeleteFunc(p.Publications, func(other Publication) bool { return other.Name == publication.Name }), publication)
}

// Pending returns the subject of the publication of that name if an earlier run has left it unfinished, or "".
func (p *Plan) Pending(name string) string { return p.Facts.Ledger.Unpublished[name] }
