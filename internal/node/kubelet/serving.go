package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// approvalCheck is how soon the timer's service looks for an approval again. The cluster deletes a CSR an hour after
// its approval, and the timer's own runs can be further apart than that.
const approvalCheck = 5 * time.Minute

// ServingRequest replaces a serving certificate that the kubelet got from the cluster under serverTLSBootstrap. The
// old certificate stays in use until somebody has approved the request. We never approve it.
type ServingRequest struct {
	plan.Plain
	plan *plan.Plan
	// demanded means that the operator has asked for the certificate. The run then waits for it, and fails without it.
	demanded bool
}

// RenewServing adds a request that the operator has asked for.
func RenewServing(p *plan.Plan) {
	p.Changes = append(p.Changes, &ServingRequest{plan: p, demanded: true})
}

// FollowWithServing adds a request if a rotation has replaced the CA of the serving certificate. The pre-start hook
// and a node without a working client certificate leave that to a later run.
func FollowWithServing(p *plan.Plan) {
	if facts := p.Facts; facts.ServingIsBehind() && facts.Works() && p.Policy.Trigger != plan.KubeletStart {
		p.Changes = append(p.Changes, &ServingRequest{plan: p})
	}
}

// Need implements plan.Change.
func (r *ServingRequest) Need(context.Context) (*issue.Need, error) {
	facts := r.plan.Facts
	names := namesOf(facts.Server.Node.Addresses)
	if facts.Best() == nil || len(names.DNSNames)+len(names.IPs) == 0 {
		return nil, remedy.With(errors.New("a serving certificate is requested for the addresses of the Node, and those cannot be read"), "to see why:  kubeadm-finalize status")
	}
	why := "the kubelet's serving certificate is from a CA that is being replaced"
	if r.demanded {
		why = "renewal of the kubelet's serving certificate was requested"
	}
	// The requester is part of the CSR's name, so a Node whose addresses have changed gets a new CSR.
	source := issue.CSR{Endpoint: facts.Node.Endpoint, Identity: kube.Identity{Pair: facts.Best().Pair}, Now: r.plan.Surveyor.Now, Requester: fmt.Sprint(names), Say: r.plan.Say}
	return &issue.Need{
		Why: why, Subject: pki.NodeSubject(facts.Name), Names: names, Slot: ledger.Serving, NodeName: facts.Name, Signer: facts.SigningKey(),
		Now: r.now, Validate: r.validate,
		Offers: []issue.Offer{{Source: source, Origin: issue.OwnIdentity, Description: "a serving CSR, which an approver or an administrator must approve", Doubtful: !r.demanded}},
	}, nil
}

func (r *ServingRequest) now() time.Time { return r.plan.Surveyor.Now().Add(r.plan.Facts.Server.Skew) }

// namesOf chooses names as the kubelet does. It would file a request of its own for a certificate that lacks one.
func namesOf(addresses []corev1.NodeAddress) (names certutil.AltNames) {
	for _, address := range addresses {
		switch ip := net.ParseIP(address.Address); {
		case ip != nil && !slices.ContainsFunc(names.IPs, ip.Equal):
			names.IPs = append(names.IPs, ip)
		case ip == nil && address.Address != "" && !slices.Contains(names.DNSNames, address.Address):
			names.DNSNames = append(names.DNSNames, address.Address)
		}
	}
	return names
}

func (r *ServingRequest) validate(_ context.Context, pair *pki.Pair, description string) error {
	facts, leaf := r.plan.Facts, pair.Leaf()
	if now := r.now(); now.Before(leaf.NotBefore) || pair.ExpiredAt(now) {
		return remedy.With(fmt.Errorf("%s is valid from %s to %s, and it is now %s", description, pki.Moment(leaf.NotBefore), pki.Moment(leaf.NotAfter), pki.Moment(now)),
			"check the clocks of this node, the API server and the signer")
	}
	for _, address := range facts.Server.Node.Addresses {
		if address.Address != "" && leaf.VerifyHostname(address.Address) != nil {
			return remedy.With(fmt.Errorf("%s is not valid for the Node's address %q", description, address.Address), "check the cluster's signer")
		}
	}
	if facts.Announcement().Replaces(leaf.Issuer.CommonName) {
		return fmt.Errorf("%w, because it is signed by the CA that is being replaced", issue.ErrNoGain)
	}
	return nil
}

// Edits implements plan.Change. A missing approval does not fail a run that only follows a rotation: the node is
// reported as behind, and the rotation waits for it.
func (r *ServingRequest) Edits(result issue.Result) ([]change.Edit, error) {
	switch {
	case result.Err != nil && r.demanded:
		return nil, result.Err
	case result.Err != nil:
		return nil, nil
	}
	var endorsements pki.Bundle
	if announced := r.plan.Facts.Announcement(); announced != nil && !result.Pair.IsPlaceholder() {
		if issuer := pki.IssuerOf(result.Pair.Chain, announced.CAs); issuer != nil {
			endorsements = announced.Endorsements.EndorsementsOf(issuer, r.now())
		}
	}
	return ServingEdits(r.plan, result.Pair, endorsements)
}

// ServingEdits returns the edits that install a serving certificate as the kubelet would. The endorsements let a
// client such as metrics-server verify the kubelet, although that client still trusts only the previous CA.
func ServingEdits(p *plan.Plan, pair *pki.Pair, endorsements pki.Bundle) ([]change.Edit, error) {
	root, files := p.Surveyor.Root, p.Facts.Node
	dated, err := files.Store.NewDatedServingFile(root, p.Facts.Now)
	if err != nil {
		return nil, err
	}
	link, err := root.Entry(files.Serving.Path)
	return []change.Edit{
		{Path: dated.Path, Before: dated.Entry, After: hostfs.Entry{Kind: hostfs.File, Data: slices.Concat(pair.PEM(), pki.EncodeChain(endorsements)), Mode: 0o600}},
		{Path: files.Serving.Path, Before: link, After: hostfs.Entry{Kind: hostfs.Link, Target: dated.Path}},
	}, err
}

// Record implements plan.Change.
func (r *ServingRequest) Record(ctx context.Context, _ *ledger.Writer, result issue.Result, _ []change.Edit) error {
	if !errors.Is(result.Err, issue.ErrUnapproved) {
		return nil
	}
	return install.RunAgainIn(ctx, r.plan.Surveyor.Root, approvalCheck)
}
