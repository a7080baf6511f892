package ca

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// generation is a set of the two CAs between which a rotation moves.
type generation int

const (
	oldCA generation = 1 << iota
	nextCA
	bothCAs = oldCA | nextCA
)

// stage is one row of the procedure. A node's files, and what the cluster is told, depend on nothing but the row.
// So going back is entering the row before.
type stage struct {
	purpose string
	// The control plane trusts these CAs, and signs with one of them.
	trusts, signs generation
	// workersTrust keeps the old CA until the last stage. Nothing endorses it, so a worker could not trust it again.
	workersTrust generation
	// workersWait tells the workers not to ask for a certificate from the signer yet.
	workersWait bool
	// ends says that the rotation is over once the stage is done. noWayBack says that a node cannot leave it backwards.
	ends, noWayBack bool

	// forward and backward must hold in the whole cluster before a node enters the stage from that side.
	forward, backward []check
	// testsSigner has a real CSR signed before a node enters the stage forwards, because the stage relies on the signer.
	testsSigner bool
}

// stages is the whole procedure, in order. docs/ca.md explains each row. Every stage has the same proof: see proveTrust.
var stages = [...]stage{
	api.StageNone: {
		purpose: "leave the rotation, and delete the new key",
		trusts:  oldCA, signs: oldCA, workersTrust: oldCA, ends: true,
	},
	api.StagePrepare: {
		purpose: "trust only the old CA, and let the controller manager sign under a bundle",
		trusts:  oldCA, signs: oldCA, workersTrust: oldCA,
		backward: []check{workersHaveOldCertificates, clientsNeedNoNewCA},
	},
	api.StageTrust: {
		purpose: "trust both CAs, and sign with the old one",
		trusts:  bothCAs, signs: oldCA, workersTrust: bothCAs,
		forward: []check{serversFollow}, testsSigner: true,
		backward: []check{namespacesHaveOldCA, newerPodsHaveOldCA},
	},
	api.StageSwitch: {
		purpose: "trust both CAs, and sign with the new one",
		trusts:  bothCAs, signs: nextCA, workersTrust: bothCAs, workersWait: true,
		forward: []check{aggregationFollows, apiServicesAreUp, serversFollow, workersTrustBoth, namespacesHaveBoth},
	},
	api.StageReissue: {
		purpose: "have the workers get certificates from the new CA",
		trusts:  bothCAs, signs: nextCA, workersTrust: bothCAs,
		forward: []check{aggregationFollows, serversFollow}, testsSigner: true,
	},
	api.StageRetire: {
		purpose: "trust only the new CA on the control plane",
		trusts:  nextCA, signs: nextCA, workersTrust: bothCAs,
		forward: []check{aggregationFollows, apiServicesAreUp, etcdClientsFollow, serversFollow, workersHaveNewCertificates, clientsHaveNewCertificates},
	},
	api.StageFinish: {
		purpose: "have the workers drop the old CA, and delete its key",
		trusts:  nextCA, signs: nextCA, workersTrust: nextCA, ends: true, noWayBack: true,
		forward: []check{aggregationFollows, serversFollow, olderPodsAreKnown},
	},
}

// check is something that must hold before a stage. gate.run makes it.
type check int

const (
	serversFollow              check = iota // every API server accepts just the CAs of the present stage
	aggregationFollows                      // the aggregated API servers are told to trust just those
	apiServicesAreUp                        // or the administrator confirms that they were down before
	workersTrustBoth                        // those that run
	workersHaveOldCertificates              // before the new CA is dropped
	workersHaveNewCertificates              // before the old CA is dropped
	namespacesHaveBoth                      // for new pods
	namespacesHaveOldCA                     // again, after the stage "retire"

	// Only the administrator can confirm these.
	etcdClientsFollow
	clientsHaveNewCertificates
	clientsNeedNoNewCA
	newerPodsHaveOldCA
	olderPodsAreKnown
)

func (r *rotation) stage() stage { return stages[r.Stage] }

// pick returns the CAs of a generation, with the one that signs at the stage first. kubeadm signs with the first of a bundle.
func (s succession) pick(stage api.Stage, wanted generation) pki.Bundle {
	signer, other := s.roles(stage)
	if wanted == bothCAs {
		return pki.Bundle{signer.cert(), other.cert()}
	}
	return signer.Certificate
}

// roles returns which of the two signs at a stage, and which does not.
func (s succession) roles(stage api.Stage) (signer, other newCA) {
	if stages[stage].signs == oldCA {
		return s.Old, s.New
	}
	return s.New, s.Old
}

// trusted returns the CAs that the control plane trusts at a stage.
func (s succession) trusted(stage api.Stage) pki.Bundle { return s.pick(stage, stages[stage].trusts) }
