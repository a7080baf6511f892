package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// The ledger stores these for the publication of AddUpkeep, so they must never change.
const (
	upkeepName    = "ca-upkeep"
	upkeepSubject = "CAs of this node"
)

// AddUpkeep adds what any run on a control-plane node does once a CA has been changed. It keeps a copy of the
// announcement. It also publishes again if the cluster's objects do not match this node's files, as after a restore of
// etcd, after a kubeadm command that replaces cluster-info, or on a node that has just joined.
func AddUpkeep(p *plan.Plan, connect Connector) {
	facts, n := p.Facts, nodeOf(p, connect)
	history := facts.CAHistory
	outdated := history.Lost()
	// During a rotation, the stages keep the copy.
	if published := history.Published; published != nil && !facts.ControlPlane.Rotating {
		standing := facts.StandingOf(published)
		if outdated = published.UnderWay() || standing == diagnosis.ClusterBehind; !outdated && standing == diagnosis.InStep {
			p.Changes = append(p.Changes, &keeping{node: n, announced: published})
		}
	}
	if outdated || n.mustReport() || p.Pending(upkeepName) != "" && facts.Server.Reachable() {
		publication := n.upkeep()
		// A report alone needs no turn. After a restore, the turn makes sure that one node is the last, and sees that.
		reported := facts.Server.Node.Trust
		publication.Name, publication.NeedsTurn = upkeepName, outdated || reported != nil && reported.Position.UnderWay()
		p.Publish(publication)
	}
}

// mustReport reports whether this node's Node shows other CAs or another position than its files.
func (n *node) mustReport() bool {
	record := n.facts.Server.Node
	if record.Exists != kube.Yes {
		return false
	}
	r, err := n.rotation()
	switch reported, change := record.Trust, n.facts.TokenChange(); {
	case err != nil || r != nil && !r.Done: // only a "ca" command can go on from there
		return false
	case reported == nil:
		return r != nil || n.facts.CAHistory.Announcement() != nil || n.hasRotated()
	case r != nil && reported.Position != r.Position, r == nil && reported.Position.UnderWay():
		return true
	case r != nil && r.of(pki.TokenKey) != nil && change != nil && (!reported.HasReplaced(change) || reported.Tokens.Files != nil):
		return true
	default:
		return !n.heldCAs().Equal(&api.TrustReport{CAs: reported.CAs, Issuer: reported.Issuer, OtherCAs: reported.OtherCAs})
	}
}

// hasRotated reports whether a rotation has made one of this node's CAs.
func (n *node) hasRotated() bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.ContainsFunc(n.file(name).Chain, pki.IsSuccessor) })
}

// upkeep returns the publication that makes the cluster's objects match this node's files.
func (n *node) upkeep() plan.Publication {
	return n.publication(upkeepSubject, func(ctx context.Context, cluster Cluster) ([]change.Edit, error) {
		return nil, n.publishFiles(ctx, cluster)
	})
}

// publishFiles leaves everything as it is if a "ca" command must first put this node's files in order.
func (n *node) publishFiles(ctx context.Context, cluster Cluster) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	r, err := n.currentRotation(seen)
	switch {
	case err != nil:
		return err
	case r == nil:
		return n.publishAtRest(ctx, cluster)
	}
	if _, overtaken := seen.hasOvertaken(r, n.now()); overtaken || !r.Done || n.mustRestore(r) {
		return nil
	}
	return n.publish(ctx, cluster, r)
}

// publishAtRest is publish for a node that is not in a rotation. Once no node is, it removes from the cluster's objects
// what is left of any rotation. It never brings back a CA that the cluster has retired.
func (n *node) publishAtRest(ctx context.Context, cluster Cluster) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	announced := cmp.Or(seen.announced, n.facts.CAHistory.Kept)
	if announced == nil && seen.member(n.facts.Name).report == nil && !n.hasRotated() {
		return nil // no CA has ever been changed
	}
	if len(seen.othersRotating(n.facts.Name)) == 0 && n.checkNotRestored(seen) == nil {
		if err := n.clearRotations(ctx, cluster, seen, announced); err != nil {
			return err
		}
	}
	// The report comes last, because an outdated report is what makes the next run try again.
	if err := n.report(ctx, cluster, seen, nil); err != nil || n.rehearsing {
		return err
	}
	// The announcement may have been waiting for this report to get its date.
	if seen, err = observe(ctx, cluster); err != nil || seen.announced == nil || seen.announced.UnderWay() || !seen.announced.Since.IsZero() {
		return err
	}
	return n.dateAnnouncement(ctx, cluster, seen.announced.ForServers())
}

func (n *node) clearRotations(ctx context.Context, cluster Cluster, seen view, announced *api.Announcement) error {
	if err := n.editConfigMap(ctx, cluster.API(), metav1.NamespaceSystem, kube.AuthenticationConfigMap, n.pruneLineage); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if announced == nil || seen.announced != nil && !announced.UnderWay() && n.facts.StandingOf(announced) == diagnosis.InStep {
		return nil
	}
	if announced.UnderWay() {
		if err := n.storeSigningFile(ctx, cluster.API(), ""); err != nil {
			return err
		}
	}
	signer, err := n.load(pki.ClusterCA)
	if err != nil {
		signer = nil // a CA that is managed elsewhere has never been rotated
	}
	var signErr error
	err = n.announce(ctx, cluster, func(a *api.Announcement) { signErr = n.settle(a, signer) })
	return cmp.Or(err, signErr)
}

// checkNotRestored refuses a node whose files are from before a rotation that the cluster has completed.
func (n *node) checkNotRestored(seen view) error {
	if seen.announced != nil && n.facts.StandingOf(seen.announced) == diagnosis.NodeBehind {
		return remedy.Final(errors.New("the cluster has replaced its CA, and this node does not have the new one"), diagnosis.RestoredFromBeforeARotation)
	}
	return nil
}

// pruneLineage removes from the data of kube.AuthenticationConfigMap each earlier or later CA that this node does not trust.
func (n *node) pruneLineage(data map[string]string) error {
	for name, key := range authenticationKeys {
		own := pki.Bundle(n.file(name).Chain)
		held, _ := certutil.ParseCertsPEM([]byte(data[key])) // damaged text counts as no certificates
		kept := slices.DeleteFunc(slices.Clone(held), func(ca *x509.Certificate) bool {
			return len(own) > 0 && !own.HasKeyOf(ca) && (pki.Succeeds(own[0], ca) || pki.Succeeds(ca, own[0]))
		})
		if len(kept) < len(held) {
			data[key] = string(pki.EncodeChain(kept))
		}
	}
	return nil
}

// settle turns an announcement into the one that this node's files call for outside a rotation. It keeps everything that
// either the announcement or this node's copy says about earlier rotations. signer may be nil.
func (n *node) settle(a *api.Announcement, signer *pki.Pair) error {
	own, kept := n.onDisk(pki.ClusterCA), cmp.Or(n.facts.CAHistory.Kept, &api.Announcement{})
	for _, endorsement := range kept.Endorsements {
		if !a.Endorsements.HasKeyOf(endorsement) {
			a.Endorsements = append(a.Endorsements, endorsement)
		}
	}
	for _, entry := range kept.Abandoned {
		if !a.Abandons(entry.KeyHash) {
			a.Abandoned = append(a.Abandoned, entry)
		}
	}
	retired := sets.New(a.Retired...).Insert(kept.Retired...)
	for _, ca := range a.CAs {
		key := pki.KeyHash(ca)
		retired.Insert(key)
		// The rotation to this key has ended without a stage that would have abandoned it.
		if signer != nil && pki.Succeeds(ca, signer.Leaf()) && !a.Abandons(key) {
			signature, err := pki.Abandons(key).Sign(signer)
			if err != nil {
				return err
			}
			a.Abandoned = append(a.Abandoned, api.Abandonment{KeyHash: key, Signature: signature})
		}
	}
	for _, ca := range own {
		retired.Delete(pki.KeyHash(ca))
	}
	a.Retired = sets.List(retired)
	a.Endorsements = slices.DeleteFunc(a.Endorsements, func(e *x509.Certificate) bool { return len(own) > 0 && pki.Endorses(e, own[0], e) })
	a.CAs, _ = pki.Refresh(own, a.CAs)
	if a.CAs.Equal(kept.CAs) && !kept.Since.IsZero() {
		a.Since = kept.Since
	}
	if a.Tokens == nil || kept.Tokens != nil && kept.Tokens.Since.After(a.Tokens.Since) {
		a.Tokens = kept.Tokens
	}
	a.Stage, a.Reissue, a.AfterLeak, a.Serial = api.StageNone, true, false, max(a.Serial, kept.Serial)
	if kept.Stage == api.StageFinish {
		a.Stage = kept.Stage
	}
	return nil
}

// keepAnnouncement returns the edit that updates this node's copy after a publication. r is the rotation, or nil. Only
// the last node to complete a stage announces it, so the others keep what that node is going to announce.
func (n *node) keepAnnouncement(ctx context.Context, cluster Cluster, r *rotation) ([]change.Edit, error) {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return nil, err
	}
	announced := seen.announced
	if r != nil && r.concernsWorkers() {
		update, err := n.announcer(r)
		if err != nil {
			return nil, err
		}
		announced = cmp.Or(announced, n.facts.CAHistory.Kept, &api.Announcement{}).Clone()
		update(announced)
	}
	if announced == nil {
		return nil, nil
	}
	return controlplane.KeepAnnouncement(n.root, n.facts.Node.PKIDir, announced)
}

// keeping is the change that updates the copy. No service reads that file.
type keeping struct {
	plan.Plain
	node      *node
	announced *api.Announcement
}

// Edits implements plan.Change.
func (k *keeping) Edits(issue.Result) ([]change.Edit, error) {
	edits, err := controlplane.KeepAnnouncement(k.node.root, k.node.facts.Node.PKIDir, k.announced)
	if err == nil {
		// The edits of all changes are applied together. Fail here, so that this file cannot block a renewal.
		_, err = change.Preview(k.node.root, edits)
	}
	return edits, err
}
