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

// The text of each of these errors follows the name of a service, as in "the kubelet does not work".
var (
	// ErrFailed means that a service was seen to fail with its current files: systemd gave up on it, or it exited and
	// did not recover in the time allowed. Only this error lets the engine restore the previous files. Every other
	// error is inconclusive.
	ErrFailed = errors.New("does not work")
	// ErrUnsafe means that a restart was refused, because the service works now and might not start again.
	ErrUnsafe = errors.New("is not restarted")
	// ErrStaged is an ErrUnsafe for unattended runs: the restart would also load a change that somebody else has made.
	// Normally the run postpones the restart and the edits that require it, and does not fail.
	//
	// The exception is a service that cannot start with its current files. The run then makes the edits, but still
	// refuses the restart, and ends with repair.ErrUnproven.
	//
	// ErrStaged is not related to Policy.Staged.
	ErrStaged = fmt.Errorf("%w by an unattended run", ErrUnsafe)
)

// Staged returns ErrStaged for a service whose input files have changed since it started. deadline is the result of
// Service.Deadline.
func Staged(changed diagnosis.ChangedInputs, deadline time.Time) error {
	err := fmt.Errorf("%s %w, because %s", changed.Reader, ErrStaged, changed)
	if !deadline.IsZero() {
		err = fmt.Errorf("%w; it will be restarted anyway after %s, so that its certificate does not expire", err, pki.Moment(deadline))
	}
	return remedy.With(err, "review that change, then run this yourself, without --unattended")
}

// Action is what must be done for a service.
type Action int

// The actions.
const (
	Nothing Action = iota
	// NextStart is for a service that is about to start, and will read the new files then. It needs no restart, and
	// this run cannot prove it.
	NextStart
	// Proof checks that the service works, without restarting it.
	Proof
	// Restart restarts the service, and then proves it.
	Restart
)

// Scope limits the reasons for which a run restarts or proves a service. Each scope includes the scopes before it.
type Scope int

// The scopes.
const (
	OwnEdits    Scope = iota // the edits of this run
	PendingWork              // also the restarts and proofs that earlier runs left pending
	Files                    // also the files that anyone else has changed
)

// Service is a process that reads credentials: the kubelet, or one static pod.
type Service interface {
	// Name is the key of the service's pending work in the ledger, so it must never change.
	Name() string
	// String returns the name to use in a sentence, such as "the kubelet".
	String() string

	// Reads reports whether the service may read the file. If the service fails, only such files are restored.
	Reads(path string) bool

	// Action returns what the service needs once the edits are made. If that is Restart, obstacle is the reason why
	// the restart would be refused according to the current facts, or nil.
	Action(ctx context.Context, edits []change.Edit, scope Scope) (action Action, obstacle error)

	// Deadline returns the time after which a restart can no longer be postponed, because a certificate that the
	// running process has loaded is about to expire. The time is by the API server's clock, and is zero if unknown.
	Deadline() time.Time

	// Check returns an error if the service could not start with the files as they would be after a change.
	Check(after *diagnosis.Facts) error

	// Restart makes the service load its files again. It repeats the safety checks of Action, because the node may
	// have changed since then.
	Restart(context.Context) error

	// Prove waits until the service is seen to work with its current files. It returns ErrFailed if the service has
	// failed, and another error if the result is inconclusive.
	Prove(context.Context) error
}

// Order is the place of a restart among the restarts of one run.
type Order int

const (
	// First is for a standby, and for any service that does not implement Ordered.
	First Order = iota
	// AfterStandbys is for a replica that may be the leader.
	AfterStandbys
	// AfterClients is for a server whose clients should restart while it still serves them.
	AfterClients
)

// Ordered is a Service that may have to be restarted after others.
type Ordered interface {
	RestartOrder(context.Context) Order
}
