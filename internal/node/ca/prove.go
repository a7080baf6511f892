package ca

// This file tests that the running control plane behaves as a stage requires.

import (
	"cmp"
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// probe tests that API servers behave as the current stage requires.
//
// If only is not "", probe tests just the API server of that node. Otherwise it tests all API servers, and some of them
// may already be at the next stage. So if the next stage adds or drops a key, a server may accept or reject that key.
func (n *node) probe(ctx context.Context, cluster Cluster, r *rotation, only string) (faults []error) {
	if !r.concernsWorkers() {
		return nil
	}
	servers, err := cluster.ControlPlanes(ctx)
	servers = slices.DeleteFunc(servers, func(server staticpod.Member) bool { return only != "" && server.Name != only })
	if err != nil || len(servers) == 0 {
		return []error{cmp.Or(err, errors.New("this machine has no Node object, so the address of its API server is unknown"))}
	}
	if r.of(pki.ClusterCA) != nil {
		faults = n.probeCA(ctx, cluster, r, servers, only == "")
	}
	if r.of(pki.TokenKey) != nil {
		faults = append(faults, n.probeTokens(ctx, cluster, r, servers, only == "")...)
	}
	return faults
}

// testCertificate returns a client certificate that lasts a few minutes. Its key is never stored.
func (n *node) testCertificate(issuer newCA, user string) (*pki.Pair, error) {
	pair, err := issuer.pair()
	if err != nil {
		return nil, err
	}
	return pki.CA{Pair: pair, Now: n.now(), Lifetime: 10 * time.Minute}.NewPair(pkix.Name{CommonName: user})
}

// canBeTested is false for a CA that has expired, or whose key was lost with the rotation's file.
func (c newCA) canBeTested(now time.Time) bool { return c.Key != "" && !now.After(c.cert().NotAfter) }

// probeCA tests that each server can be verified with every CA that a client may have, and accepts a client certificate
// from a CA exactly if the stage trusts that CA.
func (n *node) probeCA(ctx context.Context, cluster Cluster, r *rotation, servers []staticpod.Member, mayBeAhead bool) (faults []error) {
	ca := r.of(pki.ClusterCA)
	signer, _ := ca.roles(r.Stage)
	for _, issuer := range []newCA{ca.Old, ca.New} {
		if !issuer.canBeTested(n.now()) {
			continue
		}
		pair, err := n.testCertificate(issuer, probeUser)
		if err != nil {
			return []error{err}
		}
		// From the stage "switch" on, the server presents the endorsement, so each CA alone must verify the server.
		// Before that stage, probe verifies only with the old CA. That also works for a server that is one stage ahead.
		roots := issuer.Certificate
		if signer.cert() == ca.Old.cert() {
			roots = signer.Certificate
		}
		trusted := ca.trusted(r.Stage).HasKeyOf(issuer.cert())
		for _, server := range servers {
			switch answer, err := cluster.Probe(ctx, server.URL, roots, pair); {
			case err != nil:
				faults = append(faults, fmt.Errorf("the API server on %s cannot be verified by a client that trusts only %q: %w", server.Name, roots[0].Subject.CommonName, err))
			case mayBeAhead && ca.trusted(r.Stage+1).HasKeyOf(issuer.cert()) != trusted: // the next stage changes this, and the server may be there already
			case trusted && answer != kube.Yes:
				faults = append(faults, fmt.Errorf("the API server on %s rejects certificates from %q", server.Name, issuer.cert().Subject.CommonName))
			case !trusted && answer != kube.No:
				faults = append(faults, fmt.Errorf("the API server on %s still accepts certificates from %q", server.Name, issuer.cert().Subject.CommonName))
			}
		}
	}
	return faults
}

// proveNewKeys refuses a node on which a new CA has certified a key from before the rotation.
func (n *node) proveNewKeys(r *rotation) error {
	targets, err := n.targets(r)
	for _, certificate := range n.certificates() {
		if slices.ContainsFunc(targets, func(t target) bool { return t.certifiesOldKey(certificate.Chain) }) {
			return remedy.With(fmt.Errorf("%s is from a new CA, but has a key from before the rotation", certificate.Path), "to give it a new key:  "+finishCommand(r.Stage))
		}
	}
	return err
}

// certificates returns the certificates of this node's control plane and kubelet.
func (n *node) certificates() (all []pki.Examined) {
	for _, leaf := range n.facts.ControlPlane.Leaves {
		all = append(all, leaf.Examined)
	}
	if start := n.facts.NextStart().Credential; start != nil && start.Pair != nil {
		all = append(all, pki.Examined{Path: start.Path, Chain: start.Pair.Chain})
	}
	return append(all, n.facts.Node.Serving.Examined)
}

// noteOldKeys adds to r.OldKeys the keys that an old CA has certified on this node.
func (n *node) noteOldKeys(r *rotation) {
	keys := sets.New(r.OldKeys...)
	for _, certificate := range n.certificates() {
		for _, ca := range r.CAs {
			if certificate.Cert() != nil && pki.IssuerOf(certificate.Chain[:1], ca.Old.Certificate) != nil {
				keys.Insert(pki.KeyHash(certificate.Cert()))
			}
		}
	}
	r.OldKeys = sets.List(keys)
}

// proveTrust waits until this node's API server has loaded its files, and trusts exactly the keys of the stage.
func (n *node) proveTrust(ctx context.Context, cluster Cluster, r *rotation) error {
	var fault error
	progress := poll.Progress(func(text string) { n.say("%s", text) })
	err := poll.Until(ctx, func() (bool, error) {
		if faults := n.probe(ctx, cluster, r, n.facts.Name); ctx.Err() == nil {
			fault = cmp.Or(faults...)
			progress("the API server", fault)
		}
		return fault == nil && ctx.Err() == nil, nil
	})
	if err != nil {
		return errors.Join(err, fault)
	}
	if ca := r.of(pki.ClusterCA); ca != nil {
		n.sayProven(r, *ca, "certificates", "CA")
	}
	if key := r.of(pki.TokenKey); key != nil {
		n.sayProven(r, *key, "tokens", "sa.key")
	}
	return nil
}

// sayProven claims only what probe was able to test.
func (n *node) sayProven(r *rotation, ca succession, signed, key string) {
	signs, other := "old", "new"
	if r.stage().signs == nextCA {
		signs, other = other, signs
	}
	accepts := fmt.Sprintf("Proven: the API server accepts %s from the %s %s", signed, signs, key)
	switch signer, second := ca.roles(r.Stage); {
	case !signer.canBeTested(n.now()):
	case second.Key == "":
		n.say("%s; the %s %s cannot be tested, because its key is lost", accepts, other, key)
	case !second.canBeTested(n.now()):
		n.say("%s; the %s %s has expired", accepts, other, key)
	case r.stage().trusts != bothCAs:
		n.say("%s, and rejects those from the %s one", accepts, other)
	case key == "CA":
		n.say("Proven: the API server accepts certificates from both CAs")
	default:
		n.say("%s and from the %s one, and signs with the %s one", accepts, other, signs)
	}
}

// testSigner checks that the cluster signs a CSR with the expected CA. It creates a real CSR, so dry runs and "ca
// status" skip it.
func (n *node) testSigner(ctx context.Context, m move) error {
	ca, to := m.from.of(pki.ClusterCA), m.to.Stage
	if ca == nil || to < m.from.Stage || !stages[to].testsSigner {
		return nil
	}
	if n.Policy.DryRun {
		n.Say("dryrun", "Would check that the cluster signs a test CSR")
		return nil
	}
	asking, cancel := poll.Within(ctx, time.Minute, 0.25)
	defer cancel()
	chain, err := m.cluster.TestCSR(asking, fmt.Sprint("a test for ", m.to.Rotation, m.to.Moves))
	if err != nil {
		return fmt.Errorf("the cluster did not sign a test CSR: %w", err)
	}
	if signer, _ := ca.roles(m.from.Stage); pki.IssuerOf(chain, signer.Certificate) == nil {
		return remedy.With(fmt.Errorf("a test CSR was signed by %q instead of %q", chain[0].Issuer.CommonName, signer.cert().Subject.CommonName),
			"check the controller manager's log; then delete the test CSR, whose name begins with kubeadm-finalize, and run this command again")
	}
	n.say("A test CSR was signed by %q", chain[0].Issuer.CommonName)
	return nil
}
