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

// Need implements plan.Change. If the operator has supplied a certificate, Need only checks it.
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
		Signer:   facts.SigningKey(),
		Now:      func() time.Time { return c.plan.Surveyor.Now().Add(c.plan.Facts.Server.Skew) },
		Validate: c.validateIssued,
	}, nil
}

// offers lists the sources of a new certificate in the order to try them, or explains why there is no source.
func (c *Change) offers(ctx context.Context) ([]issue.Offer, error) {
	tokenAnswer := kube.Unknown
	if token := c.plan.Policy.Token; token != "" {
		c.plan.Facts, tokenAnswer = c.plan.Surveyor.AskAboutToken(ctx, c.plan.Facts, token)
	}
	facts := c.plan.Facts
	viaCSR := func(requester string, endpoint kube.Endpoint, identity kube.Identity) issue.Source {
		// The first six characters of a bootstrap token are its ID, which is not secret.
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
	// A joining kubelet has already submitted a CSR with the bootstrap kubeconfig.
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
		return remedy.With(errors.New("the kubelet is still waiting for its first certificate"), "to look for its Pending CSR:  kubectl get csr")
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
		lack.Message, lack.Remedy = "with --offline, getting a new certificate requires the CA key", "run this again without --offline"
	}
	return fmt.Errorf("%s, and %w", c.Issue, lack.Err())
}

// validateIssued checks a new certificate before it replaces anything.
func (c *Change) validateIssued(ctx context.Context, pair *pki.Pair, description string) error {
	facts := c.plan.Surveyor.Ask(ctx, c.plan.Facts, pair)
	c.plan.Facts = facts
	// A node that had no working certificate could not check until now whether another machine uses its name.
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
		return remedy.With(fmt.Errorf("%w; %w", refusal, issue.ErrEarly), "run this again once the certificate is valid, or now with a longer --timeout")
	case diagnosis.Future, diagnosis.Expired, diagnosis.Disputed:
		return remedy.With(refusal, "check the clocks of this node, the API server and the signer")
	default:
		return remedy.With(refusal, "get a certificate signed for this node, by a CA that the API server trusts for clients")
	}
	switch wanted := facts.WantedIssuer(); {
	case wanted == nil:
	case pki.IssuerOf(pair.Chain, pki.Bundle{wanted}) != nil:
		return nil
	case !facts.Due(facts.Best().Pair): // otherwise every run would restart the kubelet until the signer uses the new CA
		return fmt.Errorf("%w, because it is signed by the CA that is being replaced", issue.ErrNoGain)
	}
	if best := facts.Best(); best != nil && facts.Usability(best.Pair) == diagnosis.Usable && !pair.NotAfter().After(best.Pair.NotAfter()) {
		// An operator who requests a renewal after a CA change wants the new issuer, even if the certificate expires
		// sooner.
		if c.plan.Policy.Renewal == plan.Requested && !pki.SameIssuer(pair.Leaf(), best.Pair.Leaf()) {
			return nil
		}
		return issue.ErrNoGain
	}
	return nil
}

// takeGiven finds the key that matches the operator's certificate, and validates the certificate unless it is already
// installed.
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
			err = remedy.With(err, "keep the current certificate, or have the request signed with a longer lifetime")
		}
		return err
	}
	return remedy.With(errors.New("the given certificate does not match any private key on this node"),
		"create a request on this node, and have that request signed:  kubeadm-finalize certs request")
}
