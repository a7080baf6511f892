package phases

import (
	"fmt"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// Preflight returns the phase that reports how the kubelet is set up. Skipping it skips no safety check.
func Preflight() kubeadm.Phase {
	return kubeadm.Phase{Name: "preflight", Short: "Read how the kubelet is set up", Run: onNode(preflight)}
}

func preflight(p *plan.Plan) error {
	p.Note("preflight", fmt.Sprintf("Node %q has client certificate rotation %s", p.Facts.Name, p.Facts.DescribeRotation()))
	switch node := p.Facts.Node; {
	case node.Detour:
		p.Note("preflight", fmt.Sprintf("The server in %s does not answer, so this run uses %s", node.Kubeconfig.Path, node.Endpoint.Address()))
	case p.Surveyor.Node.APIServer != "" && p.Surveyor.Node.APIServer != node.Endpoint.Server:
		p.Note("preflight", fmt.Sprintf("--api-server is only a fallback for when %s does not answer; to change that address permanently, use --set-server", node.Endpoint.Address()))
	}
	if change := p.Facts.RotationChange(); change != "" {
		p.Note("preflight", "WARNING: "+change)
	}
	if change := p.Facts.ComingRotationChange(); change != "" {
		p.Note("preflight", "WARNING: "+change)
	}
	return nil
}
