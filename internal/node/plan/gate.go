package plan

import (
	"context"
	"errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
)

// ErrQueued marks a refusal of Enter that only means that another node is at work. An unattended
// run holds back for it, and does not fail.
var ErrQueued = errors.New("has the turn")

// Purpose is what a node enters a Gate for.
type Purpose int

// The purposes.
const (
	ToChange  Purpose = iota // it edits files or restarts a service, which needs the other nodes to be healthy
	ToPublish                // it only tells the cluster of a change that is done
)

// Gate keeps the nodes of a cluster from making one kind of change at the same time. Only the
// holder of the node's lock may use it.
type Gate interface {
	// Enter returns once this node may go on. After an error, all that is Gated is left out of the run.
	Enter(context.Context, *ledger.Writer, Purpose) error
	// Entered reports whether a run, this one or one that was killed, has entered and not left.
	Entered() bool
	// Leave lets the next node in if nothing is owed any more, and otherwise tells them of the failure.
	Leave(ctx context.Context, writer *ledger.Writer, failure error) error
}

// Gated is a Change that is made, or a Service that is restarted, only after the plan's Gate is entered.
type Gated interface {
	IsGated()
}
