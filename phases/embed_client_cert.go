package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
)

// embedClientCert keeps a working certificate in kubelet.conf where the kubelet does not rotate.
func embedClientCert(p *plan.Plan) error {
	facts := p.Facts
	if facts.Kubelet.Rotation {
		return nil
	}
	if err := useBest(p); err != nil || p.Use == nil {
		return err
	}
	if kubeconfig := &facts.Node.Kubeconfig; p.Use != &kubeconfig.Credential || kubeconfig.Err != nil {
		p.Form = node.Embedded
	}
	renewIf(p, facts.Due(p.Use.Pair))
	return nil
}
