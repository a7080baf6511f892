package kubelet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Need implements plan.Change. A certificate that the operator has brought needs only to be checked.
func (c *Change) Need(ctx context.Context) (*issue.Need, error) {
	switch {
	case c.Issue == "":
		return nil, nil
	case c.plan.Policy.Certificate != nil:
		return nil, c.takeGiven(ctx)
	}
	offers, err := c.offers(ctx)
	if err != nil {
		return nil, err
	}
	facts := c.plan.Facts
	return &issue.Need{
		Why:      c.Issue,
		Subject:  pki.NodeSubject(facts.Name),
		Offers:   offers,
		Slot:     ledger.Renewal,
		NodeName: facts.Name,
		Now:      func() time.Time { return c.plan.Surveyor.Now().Add(c.plan.Facts.Server.Skew) },
		Validate: c.validateIssued,
	}, nil
}

// offers lists the ways to a new certificate in the order to try them, or explains why there is none.
func (c *Change) offers(ctx context.Context) ([]issue.Offer, error) {
	tokenAnswer := kube.Unknown
	if token := c.plan.Policy.Token; token != "" {
		c.plan.Facts, tokenAnswer = c.plan.Surveyor.AskAboutToken(ctx, c.plan.Facts, token)
	}
	facts := c.plan.Facts
	viaCSR := func(requester string, endpoint kube.Endpoint, identity kube.Identity) issue.Source {
		// A token's first part is its public name.
		requester += identity.Token[:min(len(identity.Token), 6)]
		return issue.CSR{Endpoint: endpoint, Identity: identity, Now: c.plan.Surveyor.Now, Requester: requester, Say: c.plan.Say}
	}

	var offers []issue.Offer
	if tokenAnswer == kube.Yes {
		offers = append(offers, issue.Offer{
			Origin: issue.GivenToken, Description: "the given token",
			Source: viaCSR(string(issue.GivenToken), facts.Node.Endpoint, kube.Identity{Token: c.plan.Policy.Token}),
		})
	}
	local := facts.LocalCA()
	if best := facts.Best(); best != nil && facts.Server.Reachable() && (facts.Server.CanRenew != kube.No || local == nil) {
		offers = append(offers, issue.Offer{
			Origin: issue.OwnIdentity, Description: "a CSR with the node's own identity",
			Source:   viaCSR(string(issue.OwnIdentity), facts.Node.Endpoint, kube.Identity{Pair: best.Pair}),
			Doubtful: facts.Server.CanRenew == kube.No || facts.ControlPlane.SignsNothing,
		})
	}
	if local != nil {
		offers = append(offers, issue.Offer{
			Origin: issue.CAKey, Description: "the CA key in " + facts.Node.PKIDir,
			Source: pki.CA{Pair: local, Now: facts.ServerNow(), Lifetime: facts.NextLifetime()},
		})
	}
	if token := facts.RecoveryToken(); facts.CanRecover() && facts.Server.Reachable() {
		offers = append(offers, issue.Offer{
			Origin: issue.RecoveryToken, Description: "the recovery token " + token.ID(),
			Source: viaCSR(string(issue.RecoveryToken), facts.Node.Endpoint, token.Identity()),
		})
	}
	// A joining kubelet has asked with that file already.
	if bootstrap := &facts.Node.Bootstrap; facts.CanBootstrap() && !facts.Joining() &&
		(facts.Server.Reachable() || facts.Server.AcceptsBootstrap == kube.Yes) {
		offers = append(offers, issue.Offer{
			Origin: issue.Bootstrap, Description: bootstrap.Path,
			Source: viaCSR(bootstrap.Path, bootstrap.Endpoint, bootstrap.Identity()),
		})
	}

	if len(offers) == 0 {
		return nil, c.noSource(tokenAnswer)
	}
	if tokenAnswer == kube.No {
		c.Note("The API server rejects the given token, so it is not used")
	}
	return offers, nil
}

func (c *Change) noSource(tokenAnswer kube.Answer) error {
	facts := c.plan.Facts
	lack := facts.NoSource()
	needsServer := c.plan.Policy.Token != "" || facts.Best() != nil || facts.CanBootstrap() || facts.CanRecover()
	switch away := facts.ServerFinding(); {
	case facts.Joining():
		return remedy.With(errors.New("the kubelet is still waiting for its first certificate"), "look for its Pending request:  kubectl get csr")
	case facts.Node.Endpoint.Server == "":
		return noEndpoint(facts)
	case tokenAnswer == kube.No:
		lack.Message = "the API server rejects the given token; it may have expired"
		if fault := facts.RecoveryFault(); fault != nil {
			lack.Message += "; " + fault.Error()
		}
	case needsServer && away != nil:
		lack = *away
	case needsServer && c.plan.Surveyor.Offline:
		lack.Message, lack.Remedy = "a new one cannot be had offline without the CA key", "run this again without --offline"
	}
	return fmt.Errorf("%s, and %w", c.Issue, lack.Err())
}

// validateIssued checks a new certificate before anything is given up for it.
func (c *Change) validateIssued(ctx context.Context, pair *pki.Pair, description string) error {
	facts := c.plan.Surveyor.Ask(ctx, c.plan.Facts, pair)
	c.plan.Facts = facts
	// Only now can a node that had no certificate see who runs under its name.
	if taken := facts.NameTaken(); taken != nil && facts.Best() == nil {
		return taken.Err()
	}
	if facts.Usability(pair) == diagnosis.Early && !c.plan.Policy.DryRun {
		if err := sleepUntilValid(ctx, c.plan, facts, pair.NotBefore()); err != nil {
			return err
		}
		facts = c.plan.Surveyor.Ask(ctx, facts, pair)
		c.plan.Facts = facts
	}

	refusal := fmt.Errorf("%s %s", description, facts.DescribeUsability(pair))
	switch facts.Usability(pair) {
	case diagnosis.Usable:
	case diagnosis.Early:
		return remedy.With(fmt.Errorf("%w; %w", refusal, issue.ErrEarly), "run this again then, or with a longer --timeout")
	case diagnosis.Future, diagnosis.Expired, diagnosis.Disputed:
		return remedy.With(refusal, "check the clocks of this node, the API server and the signer")
	default:
		return remedy.With(refusal, "have it signed for this node, by a CA that the API server trusts for clients")
	}
	switch wanted := facts.WantedIssuer(); {
	case wanted == nil:
	case pki.IssuerOf(pair.Chain, pki.Bundle{wanted}) != nil:
		return nil
	case !facts.Due(facts.Best().Pair): // or each run would restart the kubelet until the signer has switched
		return fmt.Errorf("%w, since it is from the CA that is being replaced", issue.ErrNoGain)
	}
	if best := facts.Best(); best != nil && facts.Usability(best.Pair) == diagnosis.Usable && !pair.NotAfter().After(best.Pair.NotAfter()) {
		// Somebody who asks for a renewal after a change of CAs wants the new issuer, however long it lasts.
		if c.plan.Policy.Renewal == plan.Requested && !pki.SameIssuer(pair.Leaf(), best.Pair.Leaf()) {
			return nil
		}
		return issue.ErrNoGain
	}
	return nil
}

// takeGiven finds the key of the operator's certificate, and checks the pair unless it is installed already.
func (c *Change) takeGiven(ctx context.Context) error {
	facts, certificate := c.plan.Facts, c.plan.Policy.Certificate
	requested, err := ledger.Ledger{Root: c.plan.Surveyor.Root}.PendingKey(ledger.Exchange)
	if err != nil {
		return err
	}
	keys := [][]byte{certificate, requested.Key}
	for _, found := range facts.Node.Credentials() {
		keys = append(keys, found.Pair.KeyPEM())
	}
	for _, key := range keys {
		pair, err := pki.Parse(certificate, key)
		if err != nil {
			continue
		}
		if best := facts.Best(); best != nil && best.Pair.Same(pair) {
			return nil
		}
		switch err = c.validateIssued(ctx, pair, "the given certificate"); {
		case err == nil:
			c.given = pair
		case errors.Is(err, issue.ErrNoGain):
			err = remedy.With(err, "keep the present one, or have the request signed for longer")
		}
		return err
	}
	return remedy.With(errors.New("the given certificate does not belong to any key on this node"),
		"have this node's own request signed:  kubeadm-finalize certs request")
}
