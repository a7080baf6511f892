package phases

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

const enableRotationPhase = "enable-client-cert-rotation"

// enableRotation points kubelet.conf at the certificate that the kubelet rotates.
func enableRotation(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	if !facts.Kubelet.Rotation {
		// Explain this only if the phase was run by name. In a larger selection, embed-client-cert handles this node.
		if p.Policy.NamedPhase == kubelet.Phase+"/"+enableRotationPhase {
			p.Note(kubelet.Phase, fmt.Sprintf("Leaving %q as it is, because client certificate rotation is %s; the phase embed-client-cert handles this file instead",
				facts.Node.Kubeconfig.Path, facts.DescribeRotation()))
		}
		return nil
	}
	if err := useBest(p, c); err != nil {
		return err
	}
	kubeconfig, stored := &facts.Node.Kubeconfig, &facts.Node.Store.Current
	if c.Issue == "" && facts.StoreIsLessTrusted() {
		c.Note(fmt.Sprintf("Leaving %q as it is: %s", kubeconfig.Path, facts.Describe(stored)))
		return nil
	}
	c.FillStore, c.Form = true, ondisk.Pointer

	if c.Use != nil {
		if facts.Usability(stored.Pair).MayWork() && facts.Due(stored.Pair) {
			c.Note("The kubelet has not renewed its certificate in time; " + facts.DescribeOverdue(stored))
		}
		// A kubelet that is about to start will rotate by itself.
		renewIf(p, c, facts.Due(c.Use.Pair) && p.Policy.Trigger != plan.KubeletStart)
	}
	if kubeconfig.Form != ondisk.Pointer || kubeconfig.Err != nil {
		// Scripts written for kubeadm look for this line.
		c.Note(fmt.Sprintf("Updating %q to point to a rotatable kubelet client certificate and key", kubeconfig.Path))
	}
	return nil
}
