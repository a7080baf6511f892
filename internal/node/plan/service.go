package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var (
	// ErrFailed means that a service does not work with its present files: systemd or a full window
	// has said so. It is the only error that allows an undo. Any other is inconclusive.
	ErrFailed = errors.New("does not work")
	// ErrUnsafe marks the refusal to restart a service that works now, and might not come back.
	ErrUnsafe = errors.New("is not restarted")
	// ErrStaged is the ErrUnsafe of an unattended run whose restart would also load somebody else's
	// change. The run holds back for it, and does not fail.
	ErrStaged = fmt.Errorf("%w by an unattended run", ErrUnsafe)
)

// Staged returns ErrStaged for a service whose inputs have changed. deadline is that of the service.
func Staged(changed diagnosis.ChangedInputs, deadline time.Time) error {
	err := fmt.Errorf("%s %w, because %s", changed.Reader, ErrStaged, changed)
	if !deadline.IsZero() {
		err = fmt.Errorf("%w; it is restarted anyway after %s, before its certificate expires", err, pki.Moment(deadline))
	}
	return remedy.With(err, "check that change, then run this by hand, without --unattended")
}

// Action is what must be done for a service.
type Action int

// The duties.
const (
	Nothing Action = iota
	// NextStart is for a service that is about to start, and will read its files then. Nothing is
	// owed to it, but nothing is proven either.
	NextStart
	Proof
	// Restart includes the proof.
	Restart
)

// Scope is how far a run is responsible for a service. Each includes those before it.
type Scope int

// The scopes.
const (
	OwnEdits    Scope = iota // for what this run changes
	PendingWork              // and what earlier runs have left owing
	Files                    // and what anyone else has changed
)

// Service is a process that reads credentials: the kubelet, or one static pod.
type Service interface {
	// Name is the key of what the state owes it, so it must never change.
	Name() string
	// String names it in a sentence.
	String() string

	// Reads reports whether the file is one that it may read. An undo takes back only those.
	Reads(path string) bool

	// Action returns what it needs once the edits are made. With Restart, obstacle is why that would
	// be refused, as far as the facts show.
	Action(ctx context.Context, edits []change.Edit, scope Scope) (action Action, obstacle error)

	// Deadline returns when a restart can no longer wait, because a certificate that the running process
	// holds is about to expire. It is by the API server's clock, and zero if that is not known.
	Deadline() time.Time

	// Check returns why it could not start from the files as they would be after a change.
	Check(after *diagnosis.Facts) error

	// Restart makes it read its files again. It looks for obstacles afresh, since time has passed.
	Restart(context.Context) error

	// Prove returns nil once it is seen to work with its present files.
	Prove(context.Context) error
}

// Replica is a Service of which one replica in the cluster leads, while the others stand by.
type Replica interface {
	// MayLead is false if this node's replica is known to stand by. Those that stand by are restarted first.
	MayLead(context.Context) bool
}
