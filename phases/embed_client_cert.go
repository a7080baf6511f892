package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// embedClientCert keeps a working certificate in kubelet.conf on a node where certificate rotation is off.
func embedClientCert(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	if facts.Kubelet.Rotation {
		return nil
	}
	if err := useBest(p, c); err != nil || c.Use == nil {
		return err
	}
	if kubeconfig := &facts.Node.Kubeconfig; c.Use != &kubeconfig.Credential || kubeconfig.Err != nil {
		c.Form = ondisk.Embedded
	}
	renewIf(p, c, facts.Due(c.Use.Pair))
	return nil
}
