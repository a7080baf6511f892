package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// target describes what the files of one CA should contain.
type target struct {
	name   string
	signer *pki.Pair
	// trusted is the content of the CA's certificate file. These CAs also come first in each kubeconfig.
	trusted pki.Bundle
	// other is the CA that does not sign at this stage of a rotation. Certificates from this CA are replaced by
	// certificates from signer. The CA is removed from the files unless trusted contains it.
	other *x509.Certificate
	// endorsement is set only if signer is the new CA of a rotation. So is oldKeys, which is rotation.OldKeys.
	endorsement pki.Bundle
	oldKeys     []string
	// signingFile is the value for the controller manager's --cluster-signing-cert-file, or "" to leave the flag
	// unchanged.
	signingFile string
	// rotating means that the key's file also holds the signer's certificate, so that the flag may name that file.
	rotating bool
}

// retrust returns a kubeconfig's CAs with the cluster's CAs replaced by the trusted ones. It keeps unrelated CAs, such
// as a load balancer's.
func (t target) retrust(held pki.Bundle) pki.Bundle {
	return slices.Concat(t.trusted, slices.DeleteFunc(slices.Clone(held), func(ca *x509.Certificate) bool {
		return t.trusted.HasKeyOf(ca) || t.other != nil && pki.SameCA(ca, t.other)
	}))
}

// fromOther reports whether the certificate was issued by the CA that does not sign at this stage.
func (t target) fromOther(chain []*x509.Certificate) bool {
	return t.other != nil && pki.IssuerOf(chain[:1], pki.Bundle{t.other}) != nil
}

// certifiesOldKey reports whether a new CA has signed this certificate for a key from before the rotation. Anyone who
// has a copy of that key could use the certificate, because a server shows its certificate to everybody.
func (t target) certifiesOldKey(chain []*x509.Certificate) bool {
	return len(chain) > 0 && slices.Contains(t.oldKeys, pki.KeyHash(chain[0])) && pki.IssuerOf(chain[:1], t.signer.Chain) != nil
}

// Change updates this node's CAs to their targets, together with every certificate and kubeconfig that depends on them.
type Change struct {
	plan.Plain
	node    *node
	targets []target
	// first returns the edits that must precede all others, or refuses the change. It is called again after the engine
	// has taken the lock, and again once the node has its turn. recorded is called after the edits are written, while
	// the node still has its turn.
	first    func() ([]change.Edit, error)
	recorded func(context.Context) error
	// publication updates the cluster's objects once the node is proven to work.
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

// AddTo adds the change and its publication to the plan. A change without targets edits no file.
func (c *Change) AddTo(p *plan.Plan) (err error) {
	p.Publish(c.publication)
	if c.targets == nil {
		if p.Facts.StartedBefore(p.Facts.TokenChange()) {
			p.Changes = append(p.Changes, tokenRefresh{plan: p})
		}
		return nil
	}
	c.plan, p.Changes = p, append(p.Changes, c)
	if c.edits, err = c.first(); err == nil {
		err = c.planEdits()
	}
	return remedy.With(err, cmp.Or(remedy.Of(err), "fix that problem before you run this command again; for details:  kubeadm-finalize status"))
}

// filesAreAt reports whether the node's files already match the targets.
func (n *node) filesAreAt(targets []target) (bool, error) {
	c := &Change{node: n, targets: targets, plan: &plan.Plan{Facts: n.facts, Surveyor: &n.Surveyor}}
	err := c.planEdits()
	return err == nil && len(c.edits) == 0, err
}

// planEdits orders the edits so that the node still works if the run is killed after any of them. A key is written
// before the flag that names its file, and a CA before the certificates that it signs. kubelet.conf is written last,
// because kubeletsCAExpired uses it to detect an outage.
func (c *Change) planEdits() error {
	for _, step := range []func(target) error{c.editKey, c.editBundleAndFlag, c.editCopies, c.editLeaves, c.editServing, c.editKubelet} {
		for _, t := range c.targets {
			if t.name == pki.TokenKey {
				continue
			}
			if err := step(t); err != nil {
				return err
			}
		}
	}
	if t := c.target(pki.TokenKey); t != nil {
		return c.editTokenKeys(*t)
	}
	return nil
}

func (c *Change) add(edit change.Edit, err error) error {
	if err == nil && !edit.Before.SameContent(edit.After) {
		c.edits = append(c.edits, edit)
	}
	return err
}

// editKey writes the signer's key. If the controller manager reads the signer's certificate from the key file, the
// certificate is written there too, so that one rename changes both.
func (c *Change) editKey(t target) error {
	edit, err := change.Replace(c.node.root, c.node.keyFile(t.name), t.signer.KeyPEM(), 0o600)
	if err != nil {
		return err
	}
	_, notOurs := pki.Parse(t.signer.CertPEM(), edit.Before.Data)
	_, noCertificate := certutil.ParseCertsPEM(edit.Before.Data)
	switch {
	// If the file already contains a certificate, the controller manager may still be running with signingFlag naming it.
	case t.rotating || noCertificate == nil:
		edit.After.Data = slices.Concat(t.signer.KeyPEM(), t.signer.CertPEM())
	// The file already contains the signer's key.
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

// editCopies updates the other files from which a static pod or the kubelet reads the CA. A file without the CA's key
// belongs to a separate CA, and is left alone.
func (c *Change) editCopies(t target) error {
	n, facts := c.node, c.plan.Facts
	var paths []string
	for _, pod := range facts.ControlPlane.Pods {
		paths = append(paths, pod.CAFiles(t.name)...)
	}
	if t.name == pki.ClusterCA && facts.Node.ClientCA.Path != "" {
		paths = append(paths, facts.Node.ClientCA.Path)
	}
	for _, path := range paths {
		if slices.ContainsFunc(names, func(name string) bool {
			return n.root.SameFile(path, n.file(name).Path) || n.root.SameFile(path, n.keyFile(name))
		}) {
			continue
		}
		file := pki.Examine(n.root, t.name, path, "")
		if err := file.Unchecked(); err != nil {
			return fmt.Errorf("cannot check whether %s is a copy of %s: %w", path, t.name, err)
		}
		held := pki.Bundle(file.Chain)
		wanted := t.retrust(held)
		if t.other == nil { // an extension keeps the order and the number, because a signer's file must hold one certificate
			wanted, _ = pki.Refresh(held, t.trusted)
		}
		if !held.HasKeyOf(t.signer.Leaf()) && (t.other == nil || !held.HasKeyOf(t.other)) || held.Equal(wanted) {
			continue
		}
		edit, err := change.Replace(n.root, path, pki.EncodeChain(wanted), 0o644)
		if _, noKey := keyutil.ParsePrivateKeyPEM(edit.Before.Data); noKey == nil {
			return remedy.With(fmt.Errorf("%s holds a copy of %s together with a private key, so it is not rewritten", path, t.name),
				"point the flag that names that file at "+api.Line(n.file(t.name).Path)+", then run this again")
		}
		if !plan.Touches(c.edits, edit.Path) {
			if err := c.add(edit, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// editLeaves signs the CA's certificates again where needed, and updates the CAs that kubeconfigs embed.
func (c *Change) editLeaves(t target) error {
	for _, leaf := range c.plan.Facts.ControlPlane.Leaves {
		if leaf.CAName != t.name || leaf.Missing() {
			continue
		}
		var cas pki.Bundle // set only if a kubeconfig embeds the wrong CAs
		if wanted := t.retrust(leaf.CACopy); leaf.CACopy != nil && !wanted.Equal(leaf.CACopy) {
			cas = wanted
		}
		var edits []change.Edit
		var err error
		switch {
		case leaf.Cert() == nil && !errors.Is(leaf.Err, pki.ErrElsewhere):
			return remedy.With(leaf.Err, diagnosis.RecreateStep(leaf))
		case leaf.Cert() != nil && c.needsReissue(t, leaf):
			edits, err = leaf.With(controlplane.Request{Now: t.certifiesOldKey(leaf.Chain)}).Reissue(c.node.root, c.signerOf(t, leaf), cas)
		case leaf.InKeyFile:
			edits, err = leaf.Separate(c.node.root)
		case cas != nil:
			edits, err = leaf.Retrust(c.node.root, cas)
		}
		if err != nil {
			return fmt.Errorf("cannot update %s to match its CA: %w", leaf.Path, err)
		}
		c.edits = append(c.edits, edits...)
	}
	return nil
}

// needsReissue reports whether a certificate must be signed again. A working certificate from an unrelated CA is kept.
func (c *Change) needsReissue(t target, leaf controlplane.Certificate) bool {
	facts := c.plan.Facts
	if pki.IssuerOf(leaf.Chain[:1], t.signer.Chain) == nil {
		return t.fromOther(leaf.Chain) || leaf.Issuer == nil && facts.Broken(leaf)
	}
	if t.signer.ExpiredAt(facts.ServerNow()) {
		// An expired CA cannot sign, so the certificate is kept. For example, a rotation continues after the old
		// front-proxy CA has expired, and replaces the certificate in the stage "switch".
		return false
	}
	unendorsed := len(pki.Bundle(leaf.Chain).EndorsementsOf(t.signer.Leaf(), facts.ServerNow())) < len(c.signerOf(t, leaf).Endorsements)
	return unendorsed || t.certifiesOldKey(leaf.Chain) || facts.Broken(leaf) || leaf.Due(facts.ServerNow(), facts.RenewBefore) && leaf.NotAfter().Before(t.signer.NotAfter())
}

// signerOf returns the CA that signs a certificate. It adds the endorsement to the serving certificates of the API server
// and etcd, because their clients may trust only the old CA.
func (c *Change) signerOf(t target, leaf controlplane.Certificate) pki.CA {
	now := c.plan.Facts.ServerNow()
	signer := pki.CA{Pair: t.signer, Now: now, Endorsements: leaf.Endorsements(t.signer.Leaf(), now)}
	if t.endorsement != nil && now.Before(t.endorsement[0].NotAfter) && leaf.CarriesEndorsement() {
		signer.Endorsements = t.endorsement
	}
	return signer
}

// editServing signs the kubelet's serving certificate again, if the kubelet got it from the CA that no longer signs.
// It keeps the names, which an approver has already accepted.
func (c *Change) editServing(t target) error {
	serving, now := c.plan.Facts.Node.Serving, c.plan.Facts.ServerNow()
	if t.name != pki.ClusterCA || serving.Source != ondisk.Requested || serving.Cert() == nil || t.signer.ExpiredAt(now) ||
		!t.fromOther(serving.Chain) && !t.certifiesOldKey(serving.Chain) {
		return nil
	}
	old := serving.Cert()
	fresh, err := pki.CA{Pair: t.signer, Now: now, Lifetime: old.NotAfter.Sub(old.NotBefore)}.NewServingPair(old)
	if err != nil {
		return err
	}
	edits, err := kubelet.ServingEdits(c.plan, fresh, t.endorsement.EndorsementsOf(t.signer.Leaf(), now))
	c.edits = append(c.edits, edits...)
	return err
}

// editKubelet updates the kubelet's CAs and, if needed, its client certificate. It signs with the key on this node and
// does not use a CSR, because the leading controller manager may be at another stage.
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
		// The previous certificate was shortened to expire with the CA, so its lifetime is not reused.
		if err = facts.UnconfirmedRename(); err == nil {
			fresh, err = signer.NewPair(pki.NodeSubject(facts.Name))
		}
	case start != nil && (t.fromOther(start.Pair.Chain) || t.certifiesOldKey(start.Pair.Chain)):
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

// IsGated implements plan.Gated, so that the engine waits for the node's turn before it makes the change.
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
