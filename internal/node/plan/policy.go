package plan

import (
	"context"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// Trigger says who or what started a run.
type Trigger int

// The triggers.
const (
	// Person is a manual run. Its changes are never postponed.
	Person Trigger = iota
	// Timer is an unattended run. It never overrides what an administrator has done, such as stopping the kubelet.
	Timer
	// KubeletStart is the pre-start hook: a run that systemd starts as the kubelet's ExecStartPre. It is unattended
	// like Timer. The kubelet cannot start until the hook exits, so the hook never waits for the lock, restarts a
	// service or waits for proof.
	KubeletStart
)

// Occasion is the larger task that a run belongs to.
type Occasion int

// The occasions.
const (
	Routine      Occasion = iota
	AfterInit             // after "kubeadm init" or "kubeadm join": the kubelet may still be requesting its first certificate
	AfterUpgrade          // after "kubeadm upgrade": the kubelet has just been restarted
	// Outage is the repair of a cluster that is known to be down, so a restart cannot make it less available.
	Outage
)

// Renewal says when the kubelet's client certificate is renewed.
type Renewal int

// The kinds of renewal.
const (
	WhenDue Renewal = iota
	// Now renews the certificate unless it was issued very recently, so that repeating an upgrade does not renew it
	// twice.
	Now
	// Requested always renews the certificate. It even accepts a new certificate that expires sooner, if the issuer is
	// different.
	Requested
)

// Policy is everything that the engine knows about its caller. The zero value is an ordinary manual run.
type Policy struct {
	Trigger  Trigger
	Occasion Occasion
	DryRun   bool
	// Staged means that the run is one stage of a cluster-wide change, such as a CA rotation. Other nodes may rely on
	// the stage, so neither the run nor the "rollback" command restores its backup.
	Staged bool
	// Rescue means that the run undoes, finishes or restores a stage, which may be why this node's control plane does not
	// work. If it does not, the run does not wait for it to be healthy.
	Rescue bool
	// NamedPhase is the full name of the phase that the caller asked to run by itself, or "".
	NamedPhase string

	Renewal Renewal
	// Token is a bootstrap token for requesting a certificate.
	Token string
	// Certificate is a PEM certificate to install, with or without its key.
	Certificate []byte

	// Protection reports whether this tool's systemd units would renew the node's certificates. The caller provides
	// this function, because parsing the units' settings requires the command's flag definitions. The field is nil if
	// the caller cannot tell.
	Protection func(context.Context) api.Protection
}

// Unattended reports whether the run was started automatically, and not by a person.
func (p Policy) Unattended() bool { return p.Trigger != Person }
