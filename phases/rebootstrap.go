package phases

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// rebootstrap asks for a new certificate for a node that has none that works.
func rebootstrap(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	switch {
	case p.Policy.Certificate != nil:
		c.Issue = "a certificate was given"
	case facts.Best() != nil:
	case facts.Awaited() != nil:
		return remedy.With(fmt.Errorf("%s, which is too soon to ask for another", facts.Describe(facts.Awaited())),
			"check the clocks, and run this again then or with a longer --timeout")
	default:
		c.Issue = facts.DescribeLack()
		return facts.UnconfirmedRename()
	}
	return nil
}
