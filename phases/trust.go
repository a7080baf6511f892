package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// followTrust makes a worker apply the list of CAs in cluster-info, and then report which CAs it trusts.
func followTrust(p *plan.Plan, c *kubelet.Change) error {
	facts := p.Facts
	kubelet.RecordCAKeys(p)
	kubelet.ReportTrust(p)
	kubelet.FollowWithServing(p)
	if !c.Complete { // no earlier phase has chosen a credential, so keep the current one
		c.Use, c.Reconnect = facts.Best(), facts.Best() != nil
	}
	if c.FollowCluster = true; facts.WantedCAs() != nil {
		c.Note("Following the cluster's change of its CA")
	}
	if facts.StartedBefore(facts.TokenChange()) {
		c.Note("The cluster has replaced sa.key, so the kubelet must be restarted to get new tokens for its pods")
	}
	if c.Issue == "" && facts.WantedIssuer() != nil {
		c.Issue = "the current certificate is from a CA that is being replaced"
	}
	return nil
}
