package survey

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// readCAHistory adds a control-plane node's own copy of the list of CAs to what the API server has said.
func (s Surveyor) readCAHistory(facts *diagnosis.Facts) {
	if !facts.Node.ControlPlane {
		return
	}
	history, own := &facts.CAHistory, pki.Bundle(facts.ControlPlane.CA(pki.ClusterCA).Chain)
	kept, err := controlplane.ReadAnnouncement(s.Root, facts.Node.PKIDir)
	if history.Published == nil { // otherwise the next run replaces a damaged copy
		history.Err = cmp.Or(history.Err, err)
	}
	var endorsements pki.Bundle
	if kept != nil && own.HasKeyOf(kept.CAs[0]) {
		history.Kept, endorsements = kept, kept.Endorsements
	}
	if history.Published != nil {
		endorsements = slices.Concat(endorsements, history.Published.Endorsements)
	}
	if len(endorsements) == 0 {
		return
	}
	addOns, err := controlplane.ReadAddOns(s.Root, facts.Kubelet.StaticPodPath)
	history.Err = cmp.Or(history.Err, err)
	if at := slices.IndexFunc(addOns, controlplane.Pod.RejectsChains); at >= 0 {
		history.ChainRejecter = addOns[at].Manifest
		return
	}
	facts.ControlPlane.ExpectEndorsements(endorsements)
}

// askAboutOldPods lists all pods of the cluster, so it does that only when a replaced CA certificate is about to expire.
func (s Surveyor) askAboutOldPods(ctx context.Context, facts *diagnosis.Facts) {
	if facts.OldPodsDeadline().IsZero() || !facts.Server.Reachable() {
		return
	}
	history := &facts.CAHistory
	admin, err := s.AsAdmin(ctx, facts, func(ctx context.Context, client *kube.Client) error {
		old, err := kube.PodsBefore(ctx, client.API(), history.Announcement().Since)
		history.OldPods = kube.NamesOf(old)
		return err
	})
	if history.OldPodsErr = err; err == nil {
		admin.Close()
	}
}
