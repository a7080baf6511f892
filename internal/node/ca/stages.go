package ca

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// generation selects the old CA, the new CA, or both.
type generation int

const (
	oldCA generation = 1 << iota
	nextCA
	bothCAs = oldCA | nextCA
)

// stage describes one stage of a rotation. A node's files and the cluster's objects depend only on this description, so
// going back is the same as entering the previous stage.
type stage struct {
	purpose string
	// trusts is which CAs the control plane trusts, and signs is the CA with which it signs.
	trusts, signs generation
	// workersTrust is which CAs the workers keep in kubelet.conf. Only the last stage drops the old CA. The old CA has no
	// endorsement, so a worker that dropped it could not trust it again, and going back would fail. A rotation after a
	// leak gives that up: see rotation.distrustsOld.
	workersTrust generation
	// workersWait tells the workers not to request a certificate from the signing CA yet.
	workersWait bool
	// ends means that the rotation is over once the stage is done. noWayBack means that a node cannot go back from the
	// stage.
	ends, noWayBack bool

	// forward and backward are the cluster-wide checks that must pass before a node enters the stage in that direction.
	forward, backward []check
	// testsSigner means that a real CSR must be signed before a node moves forward into the stage, because the stage
	// relies on the signer.
	testsSigner bool
	// endsTokens means that a rotation after a leak deletes all bootstrap tokens before a node enters the stage.
	// Otherwise a token could get a certificate from the new CA.
	endsTokens bool
}

// stages lists all stages in order. docs/ca.md explains each one. After a node has entered any stage, proveTrust tests
// that the node's API server trusts the right CAs.
var stages = [...]stage{
	api.StageNone: {
		purpose: "cancel the rotation, and delete the new key",
		trusts:  oldCA, signs: oldCA, workersTrust: oldCA, ends: true,
	},
	api.StagePrepare: {
		purpose: "store the new keys, but still trust only the old CA",
		trusts:  oldCA, signs: oldCA, workersTrust: oldCA,
		forward:  []check{notUnderClusterAPI, clientsAcceptChains, podsHaveOldCA, connectionsWork},
		backward: []check{workersHaveOldCertificates, clientsNeedNoNewCA, tokensAreReplaced},
	},
	api.StageTrust: {
		purpose: "trust both CAs, and sign with the old one",
		trusts:  bothCAs, signs: oldCA, workersTrust: bothCAs,
		forward: []check{serversFollow}, testsSigner: true,
		backward: []check{namespacesHaveOldCA, newerPodsHaveOldCA, workersAcceptOldCA},
	},
	api.StageSwitch: {
		purpose: "trust both CAs, and sign with the new one",
		trusts:  bothCAs, signs: nextCA, workersTrust: bothCAs, workersWait: true, endsTokens: true,
		forward: []check{aggregationFollows, apiServicesAreUp, serversFollow, workersTrustBoth, namespacesHaveBoth, clientsAcceptChains, noWorkerNeedsAToken},
	},
	api.StageReissue: {
		purpose: "have the workers get certificates from the new CA",
		trusts:  bothCAs, signs: nextCA, workersTrust: bothCAs,
		forward: []check{aggregationFollows, serversFollow}, testsSigner: true,
	},
	api.StageRetire: {
		purpose: "make the control plane trust only the new CA",
		trusts:  nextCA, signs: nextCA, workersTrust: bothCAs,
		forward: []check{
			aggregationFollows, apiServicesAreUp, etcdClientsFollow, serversFollow, workersHaveNewCertificates, clientsHaveNewCertificates,
			tokensAreReplaced, workersDistrustOldCA,
		},
	},
	api.StageFinish: {
		purpose: "delete the old CA's key, and have the workers stop trusting the old CA",
		trusts:  nextCA, signs: nextCA, workersTrust: nextCA, ends: true, noWayBack: true,
		forward: []check{aggregationFollows, serversFollow, olderPodsAreKnown},
	},
}

// check is a condition that must be true before a stage. stageChecks.run tests it. Below, "the current stage" is the
// stage that the node is about to leave.
type check int

const (
	serversFollow              check = iota // every API server trusts the CAs of the current or next stage; see probe
	aggregationFollows                      // the aggregated API servers are told to trust the CAs of the current stage
	apiServicesAreUp                        // every APIService is available, or the administrator confirms that the rotation is not the cause
	workersTrustBoth                        // every running worker trusts both CAs
	workersHaveOldCertificates              // no worker depends on the new CA, which is about to be dropped
	workersHaveNewCertificates              // no worker depends on the old CA, which is about to be dropped
	workersAcceptOldCA                      // every running kubelet accepts the old CA's clients again, after going back from the stage "retire"
	workersDistrustOldCA                    // after a leak, no running worker trusts the old CA
	noWorkerNeedsAToken                     // after a leak, no worker is off, or the administrator will recover it
	tokensAreReplaced                       // no pod depends on the sa.key that is about to be dropped
	namespacesHaveBoth                      // new pods get both CAs in every namespace
	namespacesHaveOldCA                     // new pods get the old CA again, after going back from the stage "retire"
	notUnderClusterAPI                      // no other system holds the CAs, and gives them to new machines
	clientsAcceptChains                     // no add-on exits when the API server also sends the endorsement
	podsHaveOldCA                           // no pod depends on the endorsement of the previous rotation, which this rotation drops
	connectionsWork                         // the files of this node's connections are in order; each stage is then previewed against them

	// Only the administrator can confirm these.
	etcdClientsFollow          // every client of etcd has the new etcd CA and a certificate from it
	clientsHaveNewCertificates // every user and program has a certificate from the new CA
	clientsNeedNoNewCA         // every user and program uses a certificate from the old CA again
	newerPodsHaveOldCA         // pods and kubeconfigs created during the stage "retire" trust the old CA again
	olderPodsAreKnown          // pods that may trust only the old CA will be restarted before that CA expires
)

func (r *rotation) stage() stage { return stages[r.Stage] }

// distrustsOld reports whether the workers must refuse everything that only the old cluster CA has signed. Once they
// have been told that, there is no way back.
func (r *rotation) distrustsOld() bool { return r.AfterLeak && r.stage().signs == nextCA }

// pick returns both CAs if wanted is bothCAs. For any other value of wanted, it returns only the stage's signer. The
// signer always comes first, because kubeadm signs with the first certificate in a bundle.
func (s succession) pick(stage api.Stage, wanted generation) pki.Bundle {
	signer, other := s.roles(stage)
	if wanted == bothCAs {
		return pki.Bundle{signer.cert(), other.cert()}
	}
	return signer.Certificate
}

// roles returns the CA that signs at a stage, and the CA that does not.
func (s succession) roles(stage api.Stage) (signer, other newCA) {
	if stages[stage].signs == oldCA {
		return s.Old, s.New
	}
	return s.New, s.Old
}

// trusted returns the CAs that the control plane trusts at a stage.
func (s succession) trusted(stage api.Stage) pki.Bundle { return s.pick(stage, stages[stage].trusts) }
