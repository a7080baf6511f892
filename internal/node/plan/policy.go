package plan

import (
	"context"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// Trigger is what has started a run.
type Trigger int

// The triggers.
const (
	// Person is a run that somebody has asked for. It is never held back.
	Person Trigger = iota
	// Timer is a run that nobody watches. It yields to whatever an administrator has done.
	Timer
	// KubeletStart is the pre-start hook. It yields as Timer does, and the kubelet is waiting for it:
	// it never waits for the lock, restarts or proves.
	KubeletStart
)

// Occasion is the larger task that a run is a part of.
type Occasion int

// The occasions.
const (
	Routine      Occasion = iota
	AfterInit             // or join: the kubelet may still be asking for its first certificate
	AfterUpgrade          // the kubelet has just been restarted
	// Outage is a repair of a cluster that is known to be down, so that no restart can cost it anything.
	Outage
)

// Renewal says when the kubelet's client certificate is renewed.
type Renewal int

// The kinds of renewal.
const (
	WhenDue Renewal = iota
	// Now renews it unless it was only just issued, so that an upgrade can be repeated.
	Now
	// Requested renews it in any case, and even takes one that expires sooner if it has another issuer.
	Requested
)

// Policy is all that the engine knows of its caller. The zero value is a plain run by hand.
type Policy struct {
	Trigger  Trigger
	Occasion Occasion
	DryRun   bool
	// Staged says that the run is one stage of a change to the whole cluster. Its backup is kept, but neither an undo nor "rollback" restores it.
	Staged bool
	// NamedPhase is the full name of the phase that the caller has asked for by itself, if any.
	NamedPhase string

	Renewal Renewal
	// Token is a bootstrap token to get a certificate with.
	Token string
	// Certificate is one to install, as PEM, with or without its key.
	Certificate []byte

	// Protection says whether the node's units would renew its certificates. It is nil if the caller cannot tell,
	// since that takes the command's own flags to parse the units' settings with.
	Protection func(context.Context) api.Protection
}

// Unattended reports whether nobody has asked for this very run.
func (p Policy) Unattended() bool { return p.Trigger != Person }
