package phases

import (
	"errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// useBest takes the best credential on disk. Without one, a new one must be on its way.
func useBest(p *plan.Plan) error {
	p.Use, p.Settle = p.Facts.Best(), true
	if p.Use == nil && p.Issue == "" {
		return remedy.With(errors.New("there is no usable certificate to give the kubelet: "+p.Facts.DescribeLack()),
			"include the rebootstrap phase:  kubeadm-finalize run")
	}
	return nil
}

// renewIf asks for a successor to the credential in use, unless that would gain nothing.
func renewIf(p *plan.Plan, due bool) {
	if p.Issue != "" || !due && !p.Wishes.RenewNow {
		return
	}
	if hold := p.Facts.Hold(p.Use.Pair); hold != "" {
		p.Say(finalize, "Not renewing the certificate: "+hold)
		return
	}
	p.Issue = p.Facts.Describe(p.Use)
	if !due {
		p.Issue = "renewal was asked for; " + p.Issue
	}
}
