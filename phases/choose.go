package phases

import (
	"errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// useBest selects the best credential on disk. It fails if there is none and no earlier phase has requested a new
// certificate.
func useBest(p *plan.Plan, c *kubelet.Change) error {
	c.Use, c.Complete, c.Reconnect = p.Facts.Best(), true, true
	if c.Use == nil && c.Issue == "" {
		return remedy.With(errors.New("there is no usable certificate to give the kubelet: "+p.Facts.DescribeLack()),
			"include the rebootstrap phase:  kubeadm-finalize run")
	}
	return nil
}

// renewIf requests a new certificate if the current one is due for renewal or the policy asks for a renewal. It skips a
// renewal that would gain nothing, unless the operator has run "certs renew".
func renewIf(p *plan.Plan, c *kubelet.Change, due bool) {
	if c.Issue != "" || !due && p.Policy.Renewal == plan.WhenDue {
		return
	}
	if hold := p.Facts.Hold(c.Use.Pair); hold != "" && p.Policy.Renewal != plan.Requested {
		c.Note("Not renewing the certificate: " + hold)
		return
	}
	c.Issue = p.Facts.Describe(c.Use)
	if !due {
		c.Issue = "renewal was requested; " + c.Issue
	}
}
