package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// followTrust has a worker follow what cluster-info announces about the CAs, and report what it holds afterwards.
func followTrust(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	kubelet.RecordAbandonedCAs(p)
	kubelet.ReportTrust(p)
	if !c.Complete { // no earlier phase has chosen a credential, so this one keeps the present one
		c.Use, c.Reconnect = facts.Best(), facts.Best() != nil
	}
	if c.FollowCluster = true; facts.WantedCAs() != nil {
		c.Note("Following the cluster's change of its CA")
	}
	if c.Issue == "" && facts.WantedIssuer() != nil {
		c.Issue = "the present one is from a CA that is being replaced"
	}
	return nil
}
