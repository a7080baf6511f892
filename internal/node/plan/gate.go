package plan

import (
	"context"
	"errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
)

// ErrQueued means that Gate.Enter refused only because another node is making its change. An unattended run then
// postpones its own change, and does not fail. Messages put the name of the other node before this error's text.
var ErrQueued = errors.New("is taking its turn")

// Purpose says why a node enters a Gate.
type Purpose int

// The purposes.
const (
	ToChange  Purpose = iota // to edit files or restart a service, which requires the other nodes to be healthy
	ToPublish                // only to tell the cluster about a finished change
)

// Gate keeps the nodes of a cluster from making the same kind of change at the same time. A node has its turn from the
// time it enters until it leaves. The control plane implements Gate with a Lease.
//
// The caller of Enter or Leave must hold the node's lock. Entered is also called without the lock and in dry runs, so
// it must change nothing.
type Gate interface {
	// Enter waits until this node may proceed. A run calls it at most once.
	//
	// If Enter fails for ToChange, the run skips every Gated change, the pending work of every Gated service, and every
	// Publication that has NeedsTurn set. A skipped change counts as failed, unless the run is unattended and the error
	// is ErrQueued. Although Enter has failed, the run still restarts a Gated service if the remaining edits require
	// that restart. A Change must therefore be Gated if it edits a file that a Gated service reads.
	//
	// If Enter fails for ToPublish, the changes have already been made, and the run fails. The exception is ErrQueued
	// in an unattended run: the publications that have NeedsTurn set are then left to a later run.
	Enter(context.Context, *ledger.Writer, Purpose) error
	// Entered reports whether this node has entered and not yet left. It may have entered in an earlier run, for
	// example one that was killed or that ended with pending work.
	Entered() bool
	// Leave lets the next node enter if this node has no pending work. Otherwise this node keeps blocking the other
	// nodes, and Leave tells them why. failure is the run's error, or nil.
	Leave(ctx context.Context, writer *ledger.Writer, failure error) error
}

// Gated marks a Change or a Service. The engine enters the plan's Gate before it makes such a change or restarts such a
// service. The exceptions are:
//   - The pre-start hook never enters the Gate.
//   - The "rollback" command enters the Gate only for a Publication that has NeedsTurn set.
//   - The engine does not enter the Gate to restore the previous files of a failed service and restart that service.
//   - The engine does not enter the Gate for a restart for which Service.Action returned an obstacle. It still calls
//     Service.Restart, so the restart can take place outside the Gate if the obstacle is gone by then.
type Gated interface {
	IsGated()
}
