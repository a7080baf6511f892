package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// removeExpiredCert retires a store that cannot work, in favour of the best credential on disk.
func removeExpiredCert(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	if !facts.StoreDead() || facts.ValidSoon() != nil {
		return nil
	}
	c.RetireStore = true
	c.Note("The kubelet's store cannot be used: " + facts.Describe(&facts.Node.Store.Current))
	if facts.Kubelet.Rotation {
		c.Use, c.FillStore = facts.Best(), true
	}
	return nil
}
