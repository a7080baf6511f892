// Package issue obtains the certificate that a change needs. However often a run is interrupted and repeated, it
// generates only one key and requests only one certificate.
package issue

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// After a new certificate has failed its checks, the same sources are not asked for another until retryAfter has
	// passed.
	retryAfter = time.Hour
	// A CSR that needs no manual approval is signed in well under a second.
	shortPatience = 10 * time.Second
	// In practice, --timeout limits the wait for the last source.
	longPatience = 24 * time.Hour
)

var (
	// ErrNoGain means that a new certificate is valid, but not worth installing.
	ErrNoGain = errors.New("the new certificate would not expire later than the current certificate")
	// ErrEarly means that a certificate was refused only because it is not valid yet. It is kept for a later run.
	ErrEarly = errors.New("it is saved for a later run")
)

// Source issues certificates.
type Source interface {
	// Issue returns the certificate and any intermediates, as PEM. After ErrDenied, no other source may be tried. Any
	// other error means that this source is unavailable, and the caller may try the next.
	Issue(ctx context.Context, request pki.Request) ([]byte, error)
}

// Origin identifies the kind of a source. The values look like messages, but are never shown and must never change:
// they are stored with pending keys, and the names of CSRs that may still be waiting are derived from them.
type Origin string

// The origins.
const (
	GivenToken    Origin = "the given token"
	OwnIdentity   Origin = "a CSR with the node's own identity"
	CAKey         Origin = "the CA key"
	RecoveryToken Origin = "the recovery token"
	Bootstrap     Origin = "the bootstrap kubeconfig"
)

// Offer is a source that this node can use now.
type Offer struct {
	Source
	Origin Origin
	// Description completes "a certificate from".
	Description string
	// Doubtful means that the source is unlikely to issue a certificate, so it gets only a short wait.
	Doubtful bool
}

// Need is a certificate to be obtained.
type Need struct {
	// Why completes "a new certificate is needed, because".
	Why     string
	Subject pkix.Name
	// Names are set only for a serving certificate.
	Names certutil.AltNames
	// Offers are tried in order. There is at least one.
	Offers []Offer

	// Slot is where the ledger keeps the key and certificate until they are installed. A later run reuses them only if
	// NodeName is the same.
	Slot     ledger.Slot
	NodeName string
	// Signer is the key hash of the CA that is expected to sign, if it is known. A key that waited for another CA is not
	// reused, because it may have been copied together with that CA's key.
	Signer string

	// Now returns the time by the clock of the server that will verify the certificate.
	Now func() time.Time
	// Validate checks a new certificate before it replaces anything. It may return ErrNoGain or ErrEarly.
	Validate func(ctx context.Context, pair *pki.Pair, description string) error
}

// Result is the outcome of a Need. The zero value means that the change needed no certificate.
type Result struct {
	// Pair may be installed only if Err is nil.
	Pair     *pki.Pair
	IssuedAt time.Time
	From     Origin
	Err      error
}

// Obtain gets a new certificate and validates it. It stores the key, and then the certificate, as soon as each exists,
// so that an interrupted run loses neither. The caller must hold the lock, and clear the slot after installing them.
func (n *Need) Obtain(ctx context.Context, stored ledger.Ledger, say func(string)) Result {
	pending, err := stored.PendingKey(n.Slot)
	if err != nil {
		return Result{Err: err}
	}
	if pending.NodeName == n.NodeName && pending.Certificate != nil {
		if kept := n.validate(ctx, pending, "the certificate from an earlier run"); !n.worthReplacing(kept) {
			say("Using the certificate from an earlier run")
			return kept
		}
		pending = ledger.PendingKey{}
	}

	request, err := n.request(stored, &pending)
	if err != nil {
		return Result{Err: err}
	}
	request.Names = n.Names
	say("A new certificate is needed: " + n.Why)
	certificate, from, err := n.ask(ctx, request, say)
	if err != nil {
		return Result{Err: err}
	}
	pending.Certificate, pending.Source, pending.IssuedAt = certificate, string(from.Origin), n.Now().UTC()
	if err := stored.SavePendingKey(n.Slot, pending); err != nil {
		return Result{Err: ledger.WriteFailed(err)}
	}
	return n.validate(ctx, pending, "the certificate from "+from.Description)
}

// worthReplacing reports whether to discard the certificate that an earlier run obtained, and request a new one.
func (n *Need) worthReplacing(kept Result) bool {
	if kept.Pair == nil {
		return true
	}
	age := n.Now().Sub(kept.IssuedAt)
	stale := age > kept.Pair.NotAfter().Sub(kept.IssuedAt)/2
	if kept.Err == nil || errors.Is(kept.Err, ErrEarly) {
		return stale
	}
	newToken := n.Offers[0].Origin == GivenToken && kept.From != GivenToken
	return stale || age.Abs() > retryAfter || newToken
}

// request generates and stores a key, unless an earlier run has already stored one for this node and this signer.
func (n *Need) request(stored ledger.Ledger, pending *ledger.PendingKey) (pki.Request, error) {
	otherSigner := pending.Signer != "" && n.Signer != "" && pending.Signer != n.Signer
	if request, err := pki.NewRequest(n.Subject, pending.Key); err == nil && pending.NodeName == n.NodeName && !otherSigner {
		return request, nil
	}
	request, err := pki.GenerateRequest(n.Subject)
	if err != nil {
		return request, err
	}
	*pending = ledger.PendingKey{NodeName: n.NodeName, Key: request.KeyPEM, Signer: n.Signer}
	return request, ledger.WriteFailed(stored.SavePendingKey(n.Slot, *pending))
}

// ask tries the sources in order. Each gets a short wait, except the last, which may use most of the run's remaining
// time.
func (n *Need) ask(ctx context.Context, request pki.Request, say func(string)) ([]byte, Offer, error) {
	for i := 0; ; i++ {
		offer, last := n.Offers[i], i == len(n.Offers)-1
		patience, share := shortPatience, 0.5
		if last && !offer.Doubtful {
			patience, share = longPatience, 0.75
		}
		say("Getting a certificate from " + offer.Description)
		attempt, cancel := poll.Within(ctx, patience, share)
		certificate, err := offer.Issue(attempt, request)
		cancel()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, offer, context.Cause(ctx)
		case err == nil || last || errors.Is(err, ErrDenied):
			return certificate, offer, err
		}
		say("Could not get a certificate that way: " + err.Error())
	}
}

func (n *Need) validate(ctx context.Context, pending ledger.PendingKey, description string) Result {
	pair, err := pki.Parse(pending.Certificate, pending.Key)
	if err != nil {
		return Result{Err: remedy.With(fmt.Errorf("%s is unusable: %w", description, err), "check the cluster's signer")}
	}
	return Result{pair, pending.IssuedAt, Origin(pending.Source), n.Validate(ctx, pair, description)}
}
