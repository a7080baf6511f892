package survey

import (
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// askAboutTrust makes sure of what a worker has read as itself. One without a working certificate reads as anybody may.
func (s Surveyor) askAboutTrust(ctx context.Context, facts *diagnosis.Facts) {
	if !facts.FollowsCluster() || !facts.Server.Reachable() {
		return
	}
	if facts.Best() == nil {
		if client := s.dial(facts, kube.Identity{}); client != nil {
			defer client.Close()
			facts.Trust.Announced, facts.Trust.Err = client.Announcement(ctx)
		}
	}
	s.leaveOutAbandoned(&facts.Trust, facts.Node)
	if kept := facts.WithoutRetired(); kept != nil {
		endpoint := facts.Node.Endpoint
		endpoint.CA = pki.EncodeChain(kept)
		// If the server does not answer, the retired CAs stay, which is safe.
		facts.Trust.RetiredUnneeded = kube.Use(endpoint, kube.Identity{}, s.Now, func(client *kube.Client) error { return client.Ping(ctx) }) == nil
	}
}

// leaveOutAbandoned takes the keys that the cluster has abandoned, now or earlier, out of an announcement.
// A node that cannot read its record of them follows no announcement.
func (s Surveyor) leaveOutAbandoned(trust *diagnosis.Trust, files *ondisk.Snapshot) {
	if trust.Announced == nil {
		return
	}
	if trust.Abandoned, trust.Err = ondisk.ReadAbandonedCAs(s.Root, files.PKIDir); trust.Err != nil {
		trust.Announced = nil
		return
	}
	recorded := trust.Abandoned.KeyHashes
	announced := trust.Announced.Without(recorded, files.Roots)
	for _, key := range announced.AbandonedFor(pki.Bundle(files.Roots).Without(recorded...)) {
		if !slices.Contains(recorded, key) && !slices.Contains(trust.NewlyAbandoned, key) {
			trust.NewlyAbandoned = append(trust.NewlyAbandoned, key)
		}
	}
	trust.Announced = announced.Without(trust.NewlyAbandoned, files.Roots)
}

// withAnnouncedCAs looks again at a worker that cannot verify its API server, if the server offers a
// CA that the worker's own have signed. Otherwise the first facts stand, and say what is wrong.
func (s Surveyor) withAnnouncedCAs(ctx context.Context, first *diagnosis.Facts) *diagnosis.Facts {
	if state := first.Server.State; state != kube.Untrusted && state != kube.Expired || !first.FollowsCluster() {
		return first
	}
	var unverified diagnosis.Trust
	unverified.Announced, unverified.Err = kube.UnverifiedAnnouncement(ctx, first.Node.Endpoint, s.Now)
	s.leaveOutAbandoned(&unverified, first.Node)
	announced := unverified.Announced
	if announced == nil {
		return first
	}
	if s.Node.AssumedCAs = pki.Follow(first.Node.Roots, announced.CAs, announced.Endorsements); s.Node.AssumedCAs.Equal(first.Node.Roots) {
		return first
	}
	facts, err := s.take(ctx)
	if err != nil || !facts.Server.Reachable() {
		return first
	}
	if facts.Trust.Announced == nil {
		facts.Trust.Announced = announced
	}
	return facts
}
