package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// removeExpiredCert removes kubelet-client-current.pem if it cannot work. With rotation on, the best credential on disk
// replaces it.
func removeExpiredCert(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	if !facts.StoreDead() || facts.ValidSoon() != nil {
		return nil
	}
	c.RetireStore = true
	c.Note("The kubelet's certificate directory holds no usable current certificate: " + facts.Describe(&facts.Node.Store.Current))
	if facts.Kubelet.Rotation {
		c.Use, c.FillStore = facts.Best(), true
	}
	return nil
}
