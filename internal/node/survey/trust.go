package survey

import (
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

// askAboutTrust completes what a worker knows about the CAs in cluster-info, and checks whether the retired CAs can be
// dropped. A worker without a working certificate reads cluster-info anonymously.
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
	if announced := facts.Trust.Announced; announced.UnderWay() && announced.Tokens != nil {
		facts.Trust.OldTokens = ondisk.FindOldTokens(s.Root, announced.Tokens.Replaced)
	}
	if kept := facts.WithoutRetired(); kept != nil {
		endpoint := facts.Node.Endpoint
		endpoint.CA = pki.EncodeChain(kept)
		// If the server does not answer, the retired CAs stay, which is safe.
		facts.Trust.RetiredUnneeded = kube.Use(endpoint, kube.Identity{}, s.Now, func(client *kube.Client) error { return client.Ping(ctx) }) == nil
	}
}

// leaveOutAbandoned removes the CA keys that the cluster has abandoned, now or earlier, from trust.Announced. It
// marks as retired the keys that this node has adopted and that are no longer announced. A node
// that cannot read its record of abandoned keys ignores the CAs in cluster-info.
func (s Surveyor) leaveOutAbandoned(trust *diagnosis.Trust, files *ondisk.Snapshot) {
	if trust.Announced == nil {
		return
	}
	trust.Recorded, trust.Err = ondisk.ReadCAKeys(s.Root, files.PKIDir)
	if trust.Err != nil {
		trust.Announced = nil
		return
	}
	recorded := trust.Recorded.Abandoned
	announced := trust.Announced.Without(recorded, files.Roots)
	for _, key := range announced.AbandonedFor(pki.Bundle(files.Roots).Without(recorded...)) {
		if !slices.Contains(recorded, key) && !slices.Contains(trust.NewlyAbandoned, key) {
			trust.NewlyAbandoned = append(trust.NewlyAbandoned, key)
		}
	}
	announced = announced.Without(trust.NewlyAbandoned, files.Roots)

	adopted := trust.Recorded.Adopted
	for _, ca := range pki.Follow(files.Roots, announced.CAs, announced.Endorsements) {
		if key := pki.KeyHash(ca); announced.ForServers().HasKeyOf(ca) && announced.Endorsements.HasKeyOf(ca) && !slices.Contains(adopted, key) {
			trust.NewlyAdopted = append(trust.NewlyAdopted, key)
		}
	}
	for _, key := range adopted {
		if !announced.CAs.HasKey(key) {
			announced.Retired = append(announced.Retired, key)
		}
	}
	trust.Announced = announced
}

// withAnnouncedCAs handles a worker that cannot verify its API server. If cluster-info lists a CA that one of the
// worker's CAs has cross-signed, it surveys the node again with that CA. Otherwise it returns the first facts, which
// say what is wrong.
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
	s.Node.AssumedCAs = pki.Follow(first.Node.Roots, announced.CAs, announced.Endorsements)
	if s.Node.AssumedCAs.Equal(first.Node.Roots) {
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

// AwaitTokens waits while a kubelet that has been restarted for a change of sa.key is replacing the tokens of its pods.
// The facts must have such a change.
func (s Surveyor) AwaitTokens(ctx context.Context, facts *diagnosis.Facts) error {
	change, now := facts.TokenChange(), *facts
	return poll.Until(ctx, func() (bool, error) {
		now.Now = s.Now()
		return !now.ReplacesTokens(change, ondisk.FindOldTokens(s.Root, change.Replaced)), nil
	})
}
