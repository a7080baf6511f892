package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// target is what one CA's files should hold.
type target struct {
	name   string
	signer *pki.Pair
	// trusted is the content of the CA's file, and comes first in each kubeconfig.
	trusted pki.Bundle
	// other is the CA of a rotation that does not sign. Its leaves are reissued, and it is dropped unless it is in trusted.
	other *x509.Certificate
	// endorsement is for the signer, if that is a rotation's new CA.
	endorsement pki.Bundle
	// signingFile is what the controller manager's --cluster-signing-cert-file should name, or "" to leave it.
	signingFile string
}

// retrust returns a kubeconfig's CAs with ours replaced. Any other, such as a load balancer's, stays.
func (t target) retrust(held pki.Bundle) pki.Bundle {
	return slices.Concat(t.trusted, slices.DeleteFunc(slices.Clone(held), func(ca *x509.Certificate) bool {
		return t.trusted.HasKeyOf(ca) || t.other != nil && pki.SameCA(ca, t.other)
	}))
}

func (t target) fromOther(chain []*x509.Certificate) bool {
	return t.other != nil && pki.IssuerOf(chain[:1], pki.Bundle{t.other}) != nil
}

// Change brings the CAs of this node to their targets, with every leaf and kubeconfig that goes with them.
type Change struct {
	plan.Plain
	node    *node
	targets []target
	// first returns the edits that come before all others, or refuses the change. It is asked again
	// once the node has the turn. recorded is called after the edits, while it still has it.
	first    func() ([]change.Edit, error)
	recorded func(context.Context) error
	// publication is what the cluster is told once the node is proven.
	publication plan.Publication

	plan  *plan.Plan
	edits []change.Edit
}

func (c *Change) target(name string) *target {
	if at := slices.IndexFunc(c.targets, func(t target) bool { return t.name == name }); at >= 0 {
		return &c.targets[at]
	}
	return nil
}

// AddTo is the work of the phase. A change with no targets only publishes.
func (c *Change) AddTo(p *plan.Plan) (err error) {
	p.Publish(c.publication)
	if c.targets == nil {
		return nil
	}
	c.plan, p.Changes = p, append(p.Changes, c)
	if c.edits, err = c.first(); err == nil {
		err = c.planEdits()
	}
	return remedy.With(err, cmp.Or(remedy.Of(err), "repair that, then run this again:  kubeadm-finalize status"))
}

// filesAreAt reports whether the node's files need no edit to reach the targets.
func (n *node) filesAreAt(targets []target) (bool, error) {
	c := &Change{node: n, targets: targets, plan: &plan.Plan{Facts: n.facts, Surveyor: &n.Surveyor}}
	err := c.planEdits()
	return err == nil && len(c.edits) == 0, err
}

// planEdits orders the edits so that the node works after each. A key comes before the flag that
// names its file, a CA before its leaves, and kubelet.conf, by which an outage is recognised, last.
func (c *Change) planEdits() error {
	for _, step := range []func(target) error{c.editKey, c.editManifest, c.editBundle, c.editLeaves, c.editKubelet} {
		for _, t := range c.targets {
			if err := step(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Change) add(edit change.Edit, err error) error {
	if err == nil && !edit.Before.SameContent(edit.After) {
		c.edits = append(c.edits, edit)
	}
	return err
}

// editKey puts the signer's certificate beside its key where the controller manager reads it from
// there. Key and certificate then change in one rename.
func (c *Change) editKey(t target) error {
	edit, err := change.Replace(c.node.root, c.node.keyFile(t.name), t.signer.KeyPEM(), 0o600)
	if err != nil {
		return err
	}
	_, notOurs := pki.Parse(t.signer.CertPEM(), edit.Before.Data)
	_, noCertificate := certutil.ParseCertsPEM(edit.Before.Data)
	switch {
	case t.signingFile == c.node.keyFile(t.name) || noCertificate == nil:
		edit.After.Data = slices.Concat(t.signer.KeyPEM(), t.signer.CertPEM())
	case notOurs == nil:
		return nil
	}
	edit.NoBackup = true
	return c.add(edit, nil)
}

func (c *Change) editBundle(t target) error {
	path := c.node.file(t.name).Path
	if c.node.onDisk(t.name).Equal(t.trusted) {
		return nil
	}
	return c.add(change.Replace(c.node.root, path, pki.EncodeChain(t.trusted), 0o644))
}

func (c *Change) editLeaves(t target) error {
	for _, leaf := range c.plan.Facts.ControlPlane.Leaves {
		if leaf.CAName != t.name || leaf.Missing() {
			continue
		}
		var cas pki.Bundle // for a kubeconfig that embeds others than it should
		if wanted := t.retrust(leaf.CACopy); leaf.CACopy != nil && !wanted.Equal(leaf.CACopy) {
			cas = wanted
		}
		var edits []change.Edit
		var err error
		switch {
		case leaf.Cert() == nil && !errors.Is(leaf.Err, pki.ErrElsewhere):
			return remedy.With(leaf.Err, diagnosis.RecreateStep(leaf))
		case leaf.Cert() != nil && c.needsReissue(t, leaf):
			edits, err = leaf.Reissue(c.node.root, c.signerOf(t, leaf), cas)
		case cas != nil:
			edits, err = leaf.Retrust(c.node.root, cas)
		}
		if err != nil {
			return fmt.Errorf("%s cannot follow its CA: %w", leaf.Path, err)
		}
		c.edits = append(c.edits, edits...)
	}
	return nil
}

// needsReissue leaves alone a leaf that works and is from a CA that is none of ours.
func (c *Change) needsReissue(t target, leaf controlplane.Certificate) bool {
	facts := c.plan.Facts
	if pki.IssuerOf(leaf.Chain[:1], t.signer.Chain) == nil {
		return t.fromOther(leaf.Chain) || leaf.Issuer == nil && facts.Broken(leaf)
	}
	if t.signer.ExpiredAt(facts.ServerNow()) {
		return false // the front proxy's, in mid-rotation: its leaf works again from the switch on
	}
	unendorsed := len(leaf.Endorsements(t.signer.Leaf(), facts.ServerNow())) < len(c.signerOf(t, leaf).Endorsements)
	return unendorsed || facts.Broken(leaf) || leaf.Due(facts.ServerNow(), facts.RenewBefore) && leaf.NotAfter().Before(t.signer.NotAfter())
}

// signerOf appends the endorsement to the two certificates that pods and kubelets verify. Those may know only the old CA.
func (c *Change) signerOf(t target, leaf controlplane.Certificate) pki.CA {
	now := c.plan.Facts.ServerNow()
	signer := pki.CA{Pair: t.signer, Now: now, Endorsements: leaf.Endorsements(t.signer.Leaf(), now)}
	if t.endorsement != nil && now.Before(t.endorsement[0].NotAfter) && (leaf.Name == constants.APIServerCertAndKeyBaseName || leaf.Name == constants.APIServerKubeletClientCertAndKeyBaseName) {
		signer.Endorsements = t.endorsement
	}
	return signer
}

// editKubelet signs with the key on this node, since the controller manager that leads may be at another stage.
func (c *Change) editKubelet(t target) (err error) {
	if t.name != pki.ClusterCA {
		return nil
	}
	facts := c.plan.Facts
	var cas pki.Bundle
	if held := facts.Node.Kubeconfig.EmbeddedCAs(); held != nil && !t.retrust(held).Equal(held) {
		cas = t.retrust(held)
	}
	var fresh *pki.Pair
	signer := pki.CA{Pair: t.signer, Now: facts.ServerNow()}
	start := facts.NextStart().Credential
	switch {
	case c.plan.Policy.Occasion == plan.Outage:
		// The last certificate was cut short at the CA's expiry, so its lifetime is nothing to go by.
		if err = facts.UnconfirmedRename(); err == nil {
			fresh, err = signer.NewPair(pki.NodeSubject(facts.Name))
		}
	case start != nil && t.fromOther(start.Pair.Chain):
		signer.Lifetime = facts.NextLifetime()
		fresh, err = signer.NewPair(pki.NodeSubject(facts.Name))
	}
	if err != nil {
		return err
	}
	edits, err := kubelet.TrustEdits(c.plan, cas, fresh)
	c.edits = append(c.edits, edits...)
	return err
}

// IsGated implements plan.Gated.
func (*Change) IsGated() {}

// Edits implements plan.Change.
func (c *Change) Edits(issue.Result) ([]change.Edit, error) { return c.edits, nil }

// Affects implements plan.Change.
func (c *Change) Affects() []plan.Service { return c.plan.Services }

// Record implements plan.Change.
func (c *Change) Record(ctx context.Context, _ *ledger.Writer, _ issue.Result, edits []change.Edit) error {
	if c.recorded == nil || len(edits) == 0 || c.plan.Facts.Offline {
		return nil
	}
	return c.recorded(ctx)
}
