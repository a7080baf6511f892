package phases

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// ControlPlaneTrust is the name of the sub-phase of KubeletFinalize that keeps an earlier CA change in effect on a
// control-plane node. It may restart the API server, so a program that cannot see the node's processes must skip it.
const ControlPlaneTrust = "control-plane-trust"

// keepTrust restores what kubeadm overwrites after a CA change: the endorsement in the API server's certificates, and
// the list of CAs in cluster-info. It is not part of the phase "control-plane", which runs only on request, because
// pods lose the API server without it.
//
// It also separates a key and a certificate that a killed run has left in one file. An external etcd host needs that too.
func keepTrust(p *plan.Plan) error {
	facts := p.Facts
	if !facts.HasControlPlane() {
		return nil
	}
	for _, leaf := range facts.ControlPlane.Leaves {
		// If the phase "control-plane" renews this certificate, it replaces these edits with its own, which do the same.
		switch endorsement := leaf.MissingEndorsement(facts.ServerNow()); {
		case leaf.InKeyFile:
			c := staticpod.ChangeIn(p, leaf)
			c.Renewal, c.Err = leaf.Separate(p.Surveyor.Root)
			p.Notes = append(p.Notes, plan.Note{Phase: kubelet.Phase, About: c, Text: "Finishing the replacement of " + leaf.Path + " and its key, which an earlier run began"})
		case endorsement != nil && !facts.Broken(leaf):
			c := staticpod.ChangeIn(p, leaf)
			c.Renewal, c.Err = leaf.Endorse(p.Surveyor.Root, endorsement)
			p.Notes = append(p.Notes, plan.Note{Phase: kubelet.Phase, About: c, Text: "Adding the cross-signed CA certificate to " + leaf.Path + ", for clients that trust only the previous CA"})
		}
	}
	if facts.EtcdHost == nil {
		ca.AddUpkeep(p, ca.Connect)
	}
	return nil
}
