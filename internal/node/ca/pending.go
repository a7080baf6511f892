package ca

import (
	"context"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The ledger stores these, so they must never change. A later change of the CAs replaces the pending publication of an earlier one.
const (
	publicationName  = "ca"
	extensionSubject = "extension of the CAs"
	stageSubject     = "stage of the CA rotation"
)

// publication returns one that the engine runs under the lock and the turn. publish gets fresh facts and a connection.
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

// AddPending has any run finish the publication of a "ca" command that was killed or has failed. It does nothing
// if that command did not get to write all of its files, since only the same command can write the rest.
func AddPending(p *plan.Plan, connect Connector) {
	subject := p.Pending(publicationName)
	if subject == "" || p.Facts.Node == nil || !p.Facts.Node.ControlPlane || !p.Facts.Server.Reachable() {
		return
	}
	n := &node{Options: Options{Options: repair.Options{Surveyor: *p.Surveyor, Say: func(_, text string) { p.Say(text) }}, Connect: connect}, root: p.Surveyor.Root, facts: p.Facts}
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
		p.Note(Phase, "WARNING: the "+subject+" was cut short. Run the same command again, or see:  kubeadm-finalize ca status")
	}
}

// pending works out from the node's files what an earlier command was about to publish, and which files that needs.
func (n *node) pending(subject string) (targets []target, _ plan.Publication, err error) {
	if subject == extensionSubject {
		ofClusterCA := false
		for _, name := range names {
			if signer, err := n.load(name); err == nil { // any other was not extended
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
