package phases

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
)

// enableRotation points kubelet.conf at the certificate that the kubelet rotates.
func enableRotation(p *plan.Plan) error {
	facts := p.Facts
	if !facts.Kubelet.Rotation {
		return nil
	}
	if err := useBest(p); err != nil {
		return err
	}
	kubeconfig, stored := &facts.Node.Kubeconfig, &facts.Node.Store.Current
	if p.Issue == "" && facts.PivotRisky() {
		p.Say(finalize, fmt.Sprintf("Leaving %q as it is: %s", kubeconfig.Path, facts.Describe(stored)))
		return nil
	}
	p.FillStore, p.Form = true, node.Pointer

	if p.Use != nil {
		if facts.Judge(stored.Pair).Holds() && facts.Due(stored.Pair) {
			p.Say(finalize, "The kubelet has not renewed in time; "+facts.DescribeOverdue(stored))
		}
		renewIf(p, facts.Due(p.Use.Pair) && !p.Wishes.BeforeStart)
	}
	if kubeconfig.Form != node.Pointer || kubeconfig.Err != nil {
		// Scripts written for kubeadm look for this line.
		p.Say(finalize, fmt.Sprintf("Updating %q to point to a rotatable kubelet client certificate and key", kubeconfig.Path))
	}
	return nil
}
