package ca

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// currentRotation returns the stored rotation, or else the one that this node's other files show, or nil. seen is empty
// if the cluster cannot be asked.
func (n *node) currentRotation(seen view) (*rotation, error) {
	if r, err := n.rotation(); r != nil || err != nil {
		return r, err
	}
	return n.rebuild(seen)
}

// rebuild reconstructs a rotation whose file is missing, because it was lost or because the node has joined during the
// rotation. It returns nil if the node's files show no rotation.
//
// A node has the certificates of both CAs, but only the key of the one that signs. So a rebuilt rotation can move only
// toward that CA: back before the stage "switch", and forward from it on. No CA is taken from the cluster to be trusted.
func (n *node) rebuild(seen view) (*rotation, error) {
	announced := cmp.Or(seen.announced, n.facts.CAHistory.Announcement(), &api.Announcement{})
	var reported api.TrustReport // this node's own report, or else another's
	for _, m := range seen.rotating() {
		if reported.Position.Rotation == "" || m.name == n.facts.Name {
			reported = *m.report
		}
	}
	r := &rotation{Position: api.Position{Done: true}, Moves: 1, Shown: []string{}, Rebuilt: true, Since: announced.Since}
	for _, name := range rotatable {
		ca, signsNew, found := n.findSuccession(name, reported)
		if !found {
			continue
		}
		if r.CAs = append(r.CAs, ca); len(r.CAs) > 1 {
			continue
		}
		if r.Stage = api.StageTrust; signsNew {
			r.Stage = min(max(reported.Position.Stage, api.StageSwitch), api.StageReissue)
		}
	}
	if r.CAs == nil {
		if found, err := n.rebuildFromKeyFile(r, announced, announced.UnderWay() || reported.Position.Rotation != ""); !found || err != nil {
			return nil, err
		}
	}

	r.Rotation, r.From, r.Furthest = pki.KeyHash(r.CAs[0].New.cert()), r.Stage, r.Stage
	if r.Stage == api.StagePrepare {
		r.Rotation = cmp.Or(reported.Position.Rotation, r.Rotation)
	}
	if reported.Position.Rotation == r.Rotation && reported.Move.Back && r.Stage < api.StageFinish-1 {
		r.Furthest++
	}
	if ca := r.of(pki.ClusterCA); ca != nil {
		r.AfterLeak = reported.Move.AfterLeak || announced.UnderWay() && announced.AfterLeak
		served := n.facts.ControlPlane.Leaf(constants.APIServerCertAndKeyBaseName).Chain
		for _, endorsement := range slices.Concat(served, announced.Endorsements) {
			if ca.New.Endorsement == nil && pki.Endorses(endorsement, ca.Old.cert(), ca.New.cert()) {
				ca.New.Endorsement = pki.Bundle{endorsement}
			}
		}
	}
	return r, nil
}

// findSuccession finds the old and the new key in a file that holds both. sa.pub may have several keys for other
// reasons, and they have no names, so for that file the report decides.
func (n *node) findSuccession(name string, reported api.TrustReport) (_ succession, signsNew, found bool) {
	signer, err := n.load(name)
	if err != nil {
		return succession{}, false, false
	}
	held := pki.Bundle(n.file(name).Chain)
	if name == pki.TokenKey {
		if !slices.Contains(reported.Move.Keys, name) || stages[reported.Position.Stage].trusts != bothCAs {
			return succession{}, false, false
		}
		held, _ = n.publicKeys(signer.Key()) // an unreadable file shows no rotation
	}
	others := held.Without(pki.KeyHash(signer.Leaf()))
	if len(others) == 0 {
		return succession{}, false, false
	}
	own, other := newCA{Name: name, Certificate: signer.Chain, Key: string(signer.KeyPEM())}, newCA{Name: name, Certificate: others[:1]}
	switch {
	case pki.Succeeds(own.cert(), other.cert()), name == pki.TokenKey && stages[reported.Position.Stage].signs == nextCA:
		return succession{New: own, Old: other}, true, true
	case pki.Succeeds(other.cert(), own.cert()), name == pki.TokenKey:
		return succession{New: other, Old: own}, false, true
	}
	return succession{}, false, false
}

// rebuildFromKeyFile handles the stages "prepare" and "retire", in which each file has one CA. Their only trace is the
// certificate in ca.key, and only the cluster CA has anything left to do. Somebody else may have put a certificate
// there too, so signingFlag must name that file, or the cluster must know of a rotation.
func (n *node) rebuildFromKeyFile(r *rotation, announced *api.Announcement, known bool) (found bool, _ error) {
	signer, err := n.load(pki.ClusterCA)
	manager, keyFile := n.facts.Pod(constants.KubeControllerManager), n.keyFile(pki.ClusterCA)
	if err != nil || manager == nil {
		return false, nil //nolint:nilerr // a CA that cannot be loaded is not being rotated
	}
	content, err := n.root.ReadFile(keyFile)
	if err != nil {
		return false, err
	}
	if marked := known && holdsAll(string(content), signer.Chain); !marked && !n.root.SameFile(manager.Command.Flag(signingFlag), keyFile) {
		return false, nil
	}
	own := newCA{Name: pki.ClusterCA, Certificate: signer.Chain, Key: string(signer.KeyPEM())}
	for _, old := range announced.CAs {
		if pki.Succeeds(own.cert(), old) {
			r.Stage, r.CAs = api.StageRetire, []succession{{New: own, Old: newCA{Name: own.Name, Certificate: pki.Bundle{old}}}}
			return true, nil
		}
	}
	// Nothing is known about the new CA, and nothing trusts it. Any successor can take its place on the way back.
	successor, err := pki.Successor(signer, n.now(), n.expiry(0))
	if err != nil {
		return false, err
	}
	r.Stage, r.Since = api.StagePrepare, announced.Since
	r.CAs = []succession{{Old: own, New: newCA{Name: own.Name, Certificate: successor.Chain}}}
	return true, nil
}

// lacksKeyFor reports whether a move in this direction needs a key that was lost with the rotation's file.
func (r *rotation) lacksKeyFor(direction Direction) bool {
	return slices.ContainsFunc(r.CAs, func(ca succession) bool {
		return direction == Forward && ca.New.Key == "" || direction == Back && ca.Old.Key == ""
	})
}

// adviceWithoutFile returns the next step for a rebuilt rotation.
func (n *node) adviceWithoutFile(r *rotation, seen view) string {
	var own string
	switched := slices.ContainsFunc(seen.controlPlanes(), func(m member) bool {
		return m.name != n.facts.Name && stages[m.in(r).Stage].signs == nextCA && !m.report.Move.Back
	})
	switch {
	case !r.lacksKeyFor(Forward):
		own = "finish the rotation:  " + withConfirm(moveCommand(r.Stage, api.StageFinish), true)
	case !r.lacksKeyFor(Back) && !switched:
		own = "cancel the rotation:  " + moveCommand(r.Stage, api.StageNone)
	default:
		own = "read the new keys from the --out file again:  " + moveCommand(api.StageNone, api.StagePrepare)
	}
	peers := seen.othersRotating(n.facts.Name)
	if len(peers) == 0 {
		return "on this node, " + own
	}
	return n.copyAdvice(peers[0].name, "this node") + "\nif no node has that file, on each control-plane node, " + own
}

// copyAdvice is the next step for a node whose own state is lost or far out of date. All nodes have the same keys, and
// the files of a stage depend on nothing else.
func (n *node) copyAdvice(from, to string) string {
	return fmt.Sprintf("copy %s from %s to the same path on %s, then run this there:  kubeadm-finalize ca status", api.Line(n.rotationPath()), api.Line(from), api.Line(to))
}
