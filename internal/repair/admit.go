package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/credential"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var errNoGain = errors.New("the new certificate would not last longer than the present one")

// admit checks a new certificate before anything is given up for it.
func (r *run) admit(ctx context.Context, pair *credential.Pair, name string) error {
	facts := r.facts()
	facts.Now = r.Surveyor.Now()
	r.Surveyor.Ask(ctx, facts, pair)
	if facts.Judge(pair) == diagnosis.Early && !r.DryRun {
		if err := r.sleepUntilValid(ctx, facts, pair.NotBefore()); err != nil {
			return err
		}
		facts.Now = r.Surveyor.Now()
		delete(facts.Server.Accepts, pair.Fingerprint())
		r.Surveyor.Ask(ctx, facts, pair)
	}

	refusal := fmt.Errorf("%s %s", name, facts.Verdict(pair))
	switch facts.Judge(pair) {
	case diagnosis.Usable:
	case diagnosis.Early:
		return remedy.With(refusal, "it is kept: run this again then, or with a longer --timeout")
	case diagnosis.Future, diagnosis.Expired, diagnosis.Disputed:
		return remedy.With(refusal, "check the clocks of this node, the API server and the signer")
	default:
		return remedy.With(refusal, "have it signed for this node, by a CA that the API server trusts for clients")
	}
	if best := facts.Best(); best != nil && facts.Judge(best.Pair) == diagnosis.Usable && !pair.NotAfter().After(best.Pair.NotAfter()) {
		return errNoGain
	}
	return nil
}

// supplied returns the operator's certificate with its key, or nil if it is installed already.
func (r *run) supplied(ctx context.Context) (*credential.Pair, error) {
	facts := r.facts()
	certificate := r.Certificate
	requested, err := r.folder.Pending(journal.Exchange)
	if err != nil {
		return nil, err
	}
	keys := [][]byte{certificate, requested.Key}
	for _, found := range facts.Node.Credentials() {
		keys = append(keys, found.Pair.KeyPEM())
	}
	for _, key := range keys {
		pair, err := credential.Parse(certificate, key)
		if err != nil {
			continue
		}
		if best := facts.Best(); best != nil && best.Pair.Same(pair) {
			return nil, nil
		}
		r.issued = journal.Issued{Fingerprint: pair.Fingerprint(), At: r.serverNow().UTC(), NotAfter: pair.NotAfter()}
		err = r.admit(ctx, pair, "the given certificate")
		if errors.Is(err, errNoGain) {
			err = remedy.With(err, "keep the present one, or have the request signed for longer")
		}
		return pair, err
	}
	return nil, remedy.With(errors.New("the given certificate does not belong to any key on this node"),
		"have this node's own request signed:  kubeadm-finalize certs request")
}
