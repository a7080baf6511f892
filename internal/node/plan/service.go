package plan

import (
	"context"
	"errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

var (
	// ErrFailed means that a service does not work with its present files: systemd or a full window
	// has said so. It is the only error that allows an undo. Any other is inconclusive.
	ErrFailed = errors.New("does not work")
	// ErrUnsafe marks the refusal to restart a service that works now, and might not come back.
	ErrUnsafe = errors.New("is not restarted")
)

// Duty is what must be done for a service.
type Duty int

// The duties.
const (
	Nothing Duty = iota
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
	OwnEdits Scope = iota // for what this run changes
	Debts                 // and what earlier runs have left owing
	Files                 // and what anyone else has changed
)

// Service is a process that reads credentials: the kubelet, or one static pod.
type Service interface {
	// Name is the key of what the state owes it, so it must never change.
	Name() string
	// String names it in a sentence.
	String() string

	// Reads reports whether the file is one that it may read. An undo takes back only those.
	Reads(path string) bool

	// Duty returns what it needs once the edits are made. With Restart, obstacle is why that would
	// be refused, as far as the facts show.
	Duty(ctx context.Context, edits []change.Edit, scope Scope) (duty Duty, obstacle error)

	// Check returns why it could not start from the files as they would be after a change.
	Check(after *diagnosis.Facts) error

	// Restart makes it read its files again. It looks for obstacles afresh, since time has passed.
	Restart(context.Context) error

	// Prove returns nil once it is seen to work with its present files.
	Prove(context.Context) error
}
