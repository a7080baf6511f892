package ca

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// report records this node's CAs and its position in an annotation on its Node, unless the Node has that report already.
// r is nil outside a rotation.
func (n *node) report(ctx context.Context, cluster Cluster, seen view, r *rotation) error {
	previous := seen.member(n.facts.Name).report
	report := n.heldCAs()
	if r == nil {
		report.Position = n.restingPosition(seen)
	} else {
		report.Position = r.Position
	}
	switch earlier := seen.member(n.facts.Name).position(); {
	case report.Position.Rotation == "":
	case r == nil || earlier.Rotation == r.Rotation && earlier.Stage == r.Stage:
		report.Move = previous.Move
	default:
		report.Move = api.Move{Number: seen.lastMove().Number + 1, Back: r.From > r.Stage, At: n.now().UTC().Truncate(time.Second), Keys: r.keys(), AfterLeak: r.AfterLeak}
	}
	if a := seen.announced; r != nil && !r.stage().ends && a.UnderWay() && a.Tokens != nil {
		report.Tokens = n.facts.TokenReport(a.Tokens, ondisk.FindOldTokens(n.root, a.Tokens.Replaced), previous)
	}
	switch {
	case report.Equal(previous):
		return nil
	case n.rehearsing:
		return errLags
	}
	return kube.ReportTrust(ctx, cluster.API(), n.facts.Name, report)
}

// heldCAs returns the part of this node's report that its files decide.
func (n *node) heldCAs() *api.TrustReport {
	report := &api.TrustReport{}
	var others pki.Bundle
	for _, name := range names {
		held := pki.Bundle(n.file(name).Chain)
		report.CAs = append(report.CAs, api.Held(held)...)
		if signer, err := n.load(name); err == nil {
			others = append(others, slices.DeleteFunc(slices.Clone(held), func(ca *x509.Certificate) bool {
				return pki.SameCA(ca, signer.Leaf()) || pki.Succeeds(ca, signer.Leaf()) || pki.Succeeds(signer.Leaf(), ca)
			})...)
		}
	}
	report.OtherCAs = api.OtherCAs(others)
	if best := n.facts.Best(); best != nil {
		if issuer := pki.IssuerOf(best.Pair.Chain, n.file(pki.ClusterCA).Chain); issuer != nil {
			report.Issuer = pki.KeyHash(issuer)
		}
	}
	return report
}

// restingPosition returns the position of this node, which is not in a rotation, in the rotation that its Node names.
// The files decide, because either the Node or the files may have been restored from a backup.
func (n *node) restingPosition(seen view) api.Position {
	switch position := seen.member(n.facts.Name).position(); {
	case position.Rotation == "":
	case n.signsWith(position.Rotation):
		return api.Position{Rotation: position.Rotation, Stage: api.StageFinish, Done: true}
	case position.Stage != api.StageFinish:
		return api.Position{Rotation: position.Rotation, Stage: api.StageNone, Done: true}
	}
	return api.Position{}
}

// signsWith reports whether one of this node's keys has this hash.
func (n *node) signsWith(keyHash string) bool {
	return slices.ContainsFunc(rotatable, func(name string) bool {
		signer, err := n.load(name)
		return err == nil && pki.KeyHash(signer.Leaf()) == keyHash
	})
}
