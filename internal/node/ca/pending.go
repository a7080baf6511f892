package ca

import (
	"context"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// A publication is the update of the cluster's objects that follows a change of the node's files. The ledger, which
// holds the node's state between runs, stores these strings for a pending publication, so they must never change. All
// CA changes share one publication name, so a later change replaces the pending publication of an earlier one.
const (
	publicationName  = "ca"
	extensionSubject = "extension of the CAs"
	stageSubject     = "stage of the CA rotation"
)

// publication returns a Publication that the engine runs while it holds the lock and the turn. The Publication
// reads the node again, connects to the cluster, and then calls the given function.
func (n *node) publication(subject string, publish func(context.Context, Cluster) ([]change.Edit, error)) plan.Publication {
	return plan.Publication{Name: publicationName, Subject: subject, NeedsTurn: true, Publish: func(ctx context.Context) (edits []change.Edit, err error) {
		if err := n.look(ctx); err != nil {
			return nil, err
		}
		err = n.withCluster(ctx, func(cluster Cluster) (err error) {
			edits, err = publish(ctx, cluster)
			return err
		})
		return edits, err
	}}
}

// AddPending lets any run finish the publication of a "ca" command that was killed or has failed. If that command did
// not write all of its files, AddPending only warns, because only the same command can write the rest.
func AddPending(p *plan.Plan, connect Connector) {
	subject := p.Pending(publicationName)
	if subject == "" || p.Facts.Node == nil || !p.Facts.Node.ControlPlane || !p.Facts.Server.Reachable() {
		return
	}
	n := nodeOf(p, connect)
	targets, publication, err := n.pending(subject)
	complete := false
	if err == nil {
		complete, err = n.filesAreAt(targets)
	}
	switch {
	case complete:
		p.Publish(publication)
	case err != nil:
		p.Note(Phase, "WARNING: the "+subject+" cannot be finished: "+err.Error())
	default:
		p.Note(Phase, "WARNING: the "+subject+" was interrupted. Run the same command again, or check the next step with:  kubeadm-finalize ca status")
	}
}

// nodeOf returns the node for a run that is not a "ca" command.
func nodeOf(p *plan.Plan, connect Connector) *node {
	options := repair.Options{Surveyor: *p.Surveyor, Say: func(_, text string) { p.Say(text) }}
	return &node{Options: Options{Options: options, Connect: connect}, root: p.Surveyor.Root, facts: p.Facts}
}

// pending reconstructs the publication of an earlier command from the node's files. It also returns the targets that
// the files must match before it may be published.
func (n *node) pending(subject string) (targets []target, _ plan.Publication, err error) {
	if subject == upkeepSubject {
		return nil, n.upkeep(), nil
	}
	if subject == extensionSubject {
		ofClusterCA := false
		for _, name := range names {
			if signer, err := n.load(name); err == nil { // a CA that cannot be loaded was not extended
				targets, ofClusterCA = append(targets, target{name: name, signer: signer, trusted: n.onDisk(name)}), ofClusterCA || name == pki.ClusterCA
			}
		}
		return targets, n.extensionPublication(ofClusterCA), nil
	}
	r, err := n.rotation()
	if r != nil {
		targets, err = n.targets(r)
	}
	return targets, n.stagePublication(r), err
}
