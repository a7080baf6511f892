package phases

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// rebootstrap asks for a new certificate for a node that has none that works.
func rebootstrap(p *plan.Plan) error {
	facts := p.Facts
	switch former := facts.FormerName(); {
	case p.Wishes.Certificate:
		p.Issue = "a certificate was given"
	case facts.Best() != nil:
	case facts.Awaited() != nil:
		return remedy.With(fmt.Errorf("%s, which is too soon to ask for another", facts.Describe(facts.Awaited())),
			"check the clocks, and run this again then or with a longer --timeout")
	case former != "" && !facts.NameGiven:
		return remedy.With(fmt.Errorf("the kubelet calls itself %q, but its certificate is for node %q, and a new name is a new Node", facts.Name, former),
			"to stay the old Node, restore the host name or set the kubelet's --hostname-override\n"+
				"to become a new one, add:  --node-name "+facts.Name)
	default:
		p.Issue = facts.DescribeLack()
	}
	return nil
}
