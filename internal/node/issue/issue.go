// Package issue gets a certificate that a change needs. However often it is interrupted, it makes
// one key and asks for one certificate.
package issue

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// A certificate that was no good is not replaced by another from the same sources for this long.
	retryAfter = time.Hour
	// A CSR is signed in well under a second, if it is going to be without a person's help.
	shortPatience = 10 * time.Second
	// In practice it is --timeout that bounds the wait for the last source.
	longPatience = 24 * time.Hour
)

var (
	// ErrNoGain means that a new certificate is good, but not worth installing.
	ErrNoGain = errors.New("the new certificate would not last longer than the present one")
	// ErrEarly marks the refusal of a certificate that will soon be valid, and so is worth keeping.
	ErrEarly = errors.New("it is kept")
)

// Source issues certificates.
type Source interface {
	// Issue returns the certificate and any intermediates, as PEM. After ErrDenied no other source
	// may be asked. Any other error means that this one is unavailable, and the next may be tried.
	Issue(ctx context.Context, request pki.Request) ([]byte, error)
}

// Origin is the kind of a source. The values read like text, but are never shown and must never
// change: pending keys store them, and the names of CSRs that may still be waiting are made from them.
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
	// Doubtful says that the source is not worth a long wait.
	Doubtful bool
}

// Need is a certificate to be obtained.
type Need struct {
	// Why completes "a new certificate is needed, because".
	Why     string
	Subject pkix.Name
	// Offers are tried in order. There is at least one.
	Offers []Offer

	// Slot keeps the key and the certificate until they are installed. They are reused only for the same NodeName.
	Slot     ledger.Slot
	NodeName string

	// Now is the clock of whoever will check the certificate.
	Now func() time.Time
	// Validate checks a certificate before anything is given up for it. It may return ErrNoGain or ErrEarly.
	Validate func(ctx context.Context, pair *pki.Pair, description string) error
}

// Result is what has come of a Need. The zero value stands for a change that had none.
type Result struct {
	// Pair may be installed only if Err is nil.
	Pair     *pki.Pair
	IssuedAt time.Time
	From     Origin
	Err      error
}

// Obtain returns a new certificate that has passed every check. Its key, and then the certificate,
// are stored as soon as they exist. The caller holds the lock, and clears the slot after installing them.
func (n *Need) Obtain(ctx context.Context, stored ledger.Ledger, say func(string)) Result {
	pending, err := stored.PendingKey(n.Slot)
	if err != nil {
		return Result{Err: err}
	}
	if pending.NodeName == n.NodeName && pending.Certificate != nil {
		if kept := n.validate(ctx, pending, "the certificate that an earlier run got"); !n.worthReplacing(kept) {
			say("Using the certificate that an earlier run got")
			return kept
		}
		pending = ledger.PendingKey{}
	}

	request, err := n.request(stored, &pending)
	if err != nil {
		return Result{Err: err}
	}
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

// worthReplacing reports whether a certificate left by an earlier run should give way to a new one.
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

// request makes and stores a key, unless one is pending for this node.
func (n *Need) request(stored ledger.Ledger, pending *ledger.PendingKey) (pki.Request, error) {
	if request, err := pki.NewRequest(n.Subject, pending.Key); err == nil && pending.NodeName == n.NodeName {
		return request, nil
	}
	request, err := pki.GenerateRequest(n.Subject)
	if err != nil {
		return request, err
	}
	*pending = ledger.PendingKey{NodeName: n.NodeName, Key: request.KeyPEM}
	return request, ledger.WriteFailed(stored.SavePendingKey(n.Slot, *pending))
}

// ask tries the sources in turn. Only the last is given most of the run's time.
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
		say("That failed: " + err.Error())
	}
}

func (n *Need) validate(ctx context.Context, pending ledger.PendingKey, description string) Result {
	pair, err := pki.Parse(pending.Certificate, pending.Key)
	if err != nil {
		return Result{Err: remedy.With(fmt.Errorf("%s is unusable: %w", description, err), "check the cluster's signer")}
	}
	return Result{pair, pending.IssuedAt, Origin(pending.Source), n.Validate(ctx, pair, description)}
}
