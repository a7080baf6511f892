package survey

import (
	"context"
	"maps"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// Preview returns the facts as they would be after the edits.
func (s Surveyor) Preview(ctx context.Context, facts *diagnosis.Facts, edits []change.Edit) (*diagnosis.Facts, error) {
	view, err := change.Preview(s.Root, edits)
	if err != nil {
		return nil, err
	}
	after := *facts
	if facts.EtcdHost != nil {
		after.ControlPlane, err = s.readEtcd(view, facts)
		return &after, err
	}
	s.Node.Detour = facts.Node.Detour
	if s.Node.Detour {
		s.Node.APIServer = facts.Node.Endpoint.Server
	}
	after.Now, after.Server.Accepts = s.Now(), maps.Clone(facts.Server.Accepts)
	if after.Node, err = ondisk.Read(view, facts.Kubelet.Settings, s.Node); err != nil {
		return nil, err
	}
	if after.ControlPlane, err = readControlPlane(view, after.Node, after.Kubelet, inventoryRead{}); err != nil {
		return nil, err
	}
	after.ControlPlane.Processes = facts.ControlPlane.Processes
	findStagedCAs(view, &after.ControlPlane, after.Now)
	if len(edits) > 0 && after.Node.ControlPlane {
		// The cluster's settings are left out, so that a name which kubeadm-config lists can still be rolled back.
		previewing := s
		previewing.Root = view
		after.ControlPlane.Broken = previewing.JudgeConnections(&after).BrokenSince(s.JudgeConnections(facts))
	}
	for _, found := range []*ondisk.Credential{&after.Node.Kubeconfig.Credential, after.NextStart().Credential} {
		if found != nil {
			s.ask(ctx, &after, found.Pair)
		}
	}
	s.askAboutBootstrap(ctx, &after)
	return &after, nil
}

// Revisit reads the files again, and retries an API server that was unreachable. It reuses the server's earlier
// answers, which makes it much cheaper than Take.
func (s Surveyor) Revisit(ctx context.Context, facts *diagnosis.Facts) (*diagnosis.Facts, error) {
	again := *facts
	if !facts.Server.Reachable() {
		again.Server.Contact = kube.Contact{State: kube.NotAsked}
	}
	return s.Preview(ctx, &again, nil)
}
