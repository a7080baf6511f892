package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/credential"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/issuer"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// A certificate that was no good is not replaced by another from the same sources for this long.
const retryAfter = time.Hour

// obtain returns a new certificate that has passed every check. Its key, and then the certificate,
// are stored as soon as they exist, so that however often this fails, only one of each is made.
func (r *run) obtain(ctx context.Context, sources []source) (*credential.Pair, error) {
	pending, err := r.folder.Pending(journal.Renewal)
	if err != nil {
		return nil, err
	}
	if pending.NodeName == r.facts().Name && pending.Certificate != nil {
		pair, err := r.admitPending(ctx, pending)
		if !r.worthReplacing(pending, pair, err, sources) {
			r.say("Using the certificate that an earlier run got from " + pending.Source)
			return pair, r.settle(pending, pair, err)
		}
		pending = journal.Pending{}
	}

	request, err := r.requestFor(&pending)
	if err != nil {
		return nil, err
	}
	r.say("A new certificate is needed: " + r.plan.Issue)
	if pending.Certificate, pending.Source, err = r.issue(ctx, sources, request); err != nil {
		return nil, err
	}
	pending.IssuedAt = r.serverNow().UTC()
	if err := r.folder.SavePending(journal.Renewal, pending); err != nil {
		return nil, writeFailed(err)
	}
	pair, err := r.admitPending(ctx, pending)
	return pair, r.settle(pending, pair, err)
}

// worthReplacing reports whether a certificate left by an earlier run should give way to a new one.
func (r *run) worthReplacing(pending journal.Pending, pair *credential.Pair, verdict error, sources []source) bool {
	if pair == nil {
		return true
	}
	age := r.serverNow().Sub(pending.IssuedAt)
	stale := age > pair.NotAfter().Sub(pending.IssuedAt)/2
	if verdict == nil || r.facts().Judge(pair) == diagnosis.Early {
		return stale
	}
	newToken := sources[0].name == tokenSource && pending.Source != tokenSource
	return stale || age.Abs() > retryAfter || newToken
}

// requestFor makes and stores a key, unless one is pending for this node.
func (r *run) requestFor(pending *journal.Pending) (issuer.Request, error) {
	name := r.facts().Name
	if request, err := issuer.NewRequest(credential.NodeSubject(name), pending.Key); err == nil && pending.NodeName == name {
		return request, nil
	}
	key, err := issuer.NewKey()
	if err != nil {
		return issuer.Request{}, err
	}
	*pending = journal.Pending{NodeName: name, Key: key}
	if err := r.folder.SavePending(journal.Renewal, *pending); err != nil {
		return issuer.Request{}, writeFailed(err)
	}
	return issuer.NewRequest(credential.NodeSubject(name), key)
}

// issue tries the sources in turn. Only the last is given most of the run's time.
func (r *run) issue(ctx context.Context, sources []source, request issuer.Request) (certificate []byte, from string, err error) {
	for i, source := range sources {
		last := i == len(sources)-1
		patience, share := shortPatience, 0.5
		if last && !source.doubtful {
			patience, share = 24*time.Hour, 0.75
		}
		r.say("Getting a certificate from " + source.name)
		attempt, cancel := within(ctx, patience, share)
		certificate, err = source.Issue(attempt, request)
		cancel()
		switch {
		case err == nil:
			return certificate, source.name, nil
		case ctx.Err() != nil:
			return nil, "", context.Cause(ctx)
		case last || errors.Is(err, issuer.ErrDenied):
			return nil, "", err
		}
		r.say("That failed: " + err.Error())
	}
	return nil, "", err
}

func (r *run) admitPending(ctx context.Context, pending journal.Pending) (*credential.Pair, error) {
	pair, err := credential.Parse(pending.Certificate, pending.Key)
	if err != nil {
		return nil, remedy.With(fmt.Errorf("what came from %s is unusable: %w", pending.Source, err), "check the cluster's signer")
	}
	return pair, r.admit(ctx, pair, "the certificate from "+pending.Source)
}

// settle remembers the issue: for the journal if the certificate is installed, and at once if it
// was too short to be, so that the next run does not ask again.
func (r *run) settle(pending journal.Pending, pair *credential.Pair, verdict error) error {
	futile := errors.Is(verdict, errNoGain)
	if verdict != nil && !futile {
		return verdict
	}
	r.issued = journal.Issued{Fingerprint: pair.Fingerprint(), At: pending.IssuedAt, NotAfter: pair.NotAfter()}
	if futile {
		r.facts().Journal.Issued = r.issued
		r.bestEffort(r.folder.SaveJournal(r.facts().Journal))
		r.bestEffort(r.folder.ClearPending(journal.Renewal))
	}
	return verdict
}

func (r *run) serverNow() time.Time { return r.Surveyor.Now().Add(r.facts().Server.Skew) }
