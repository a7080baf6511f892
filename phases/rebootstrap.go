package phases

import (
	"errors"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// rebootstrap requests a new certificate for a node that has no working certificate.
func rebootstrap(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	switch {
	case p.Policy.Certificate != nil:
		c.Issue = "a certificate was given"
	case facts.Best() != nil:
	case facts.ValidSoon() != nil:
		return remedy.With(fmt.Errorf("%s; it becomes valid soon, so no new certificate is requested", facts.Describe(facts.ValidSoon())), facts.CredentialStep())
	default:
		c.Issue = facts.DescribeLack()
		if err := facts.UnconfirmedRename(); err != nil {
			return remedy.With(errors.New(err.Error()), facts.CredentialStep())
		}
	}
	return nil
}
