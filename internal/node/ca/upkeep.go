package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// upkeepName is the ledger's name for the publication of AddUpkeep, so it must never change.
const upkeepName = "ca-upkeep"

// AddUpkeep adds what any run on a control-plane node does once a CA has been changed. It keeps a copy of the
// announcement, and publishes that copy if cluster-info has lost the announcement. A node that has joined since the
// change also reports its CAs, because it may have been given earlier ones.
func AddUpkeep(p *plan.Plan, connect Connector) {
	facts, n := p.Facts, nodeOf(p, connect)
	history := facts.CAHistory
	// During a rotation, the stages keep the copy.
	if history.Published != nil && !facts.ControlPlane.Rotating && n.hasAll(history.Published) {
		p.Changes = append(p.Changes, &keeping{node: n, announced: history.Published})
	}
	if history.Lost() || n.mustReport() || p.Pending(upkeepName) != "" && facts.Server.Reachable() {
		publication := n.publication("CAs of this node", n.publishKept)
		publication.Name, publication.NeedsTurn = upkeepName, history.Lost()
		p.Publish(publication)
	}
}

// hasAll reports whether this node has every announced CA. Otherwise the announcement is from an earlier stage, or from
// a restored backup of etcd, and must not replace the copy.
func (n *node) hasAll(announced *api.Announcement) bool {
	own := pki.Bundle(n.file(pki.ClusterCA).Chain)
	return !slices.ContainsFunc(announced.CAs, func(ca *x509.Certificate) bool { return !own.HasKeyOf(ca) })
}

func (n *node) mustReport() bool {
	record := n.facts.Server.Node
	return n.facts.CAHistory.Announcement() != nil && record.Exists == kube.Yes && record.Trust == nil && !n.facts.ControlPlane.Rotating
}

func (n *node) publishKept(ctx context.Context, cluster Cluster) ([]change.Edit, error) {
	if n.mustReport() {
		if err := n.report(ctx, cluster, api.Position{}); err != nil {
			return nil, err
		}
	}
	if !n.facts.CAHistory.Lost() {
		return nil, nil
	}
	// During a rotation the copy may be a stage ahead of the other nodes, so only the stage's own rules may publish it.
	if r, err := n.rotation(); err != nil || r != nil {
		if err != nil || !r.Done {
			return nil, err
		}
		return nil, n.publish(ctx, cluster, r)
	}
	return nil, n.announce(ctx, cluster, func(a *api.Announcement) { a.CAs, _ = pki.Refresh(a.CAs, n.onDisk(pki.ClusterCA)) })
}

// keepAnnouncement returns the edit that updates this node's copy after a publication. r is the rotation, or nil. Only
// the last node to complete a stage announces it, so the others keep what that node is going to announce.
func (n *node) keepAnnouncement(ctx context.Context, cluster Cluster, r *rotation) ([]change.Edit, error) {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return nil, err
	}
	announced := seen.announced
	if r != nil && r.of(pki.ClusterCA) != nil {
		abandonment, err := r.abandonment()
		if err != nil {
			return nil, err
		}
		announced = cmp.Or(announced, n.facts.CAHistory.Kept, &api.Announcement{}).Clone()
		r.announced(announced, abandonment)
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
