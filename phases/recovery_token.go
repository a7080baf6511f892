package phases

import (
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/recoverytoken"
)

// RecoveryToken returns the phase in which a worker takes or replaces the token that lets it come
// back after its certificate has expired. It does nothing unless the cluster has offered it one.
// KubeletFinalize uses that token whether or not this phase runs.
func RecoveryToken() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  recoverytoken.Phase,
		Short: "Take the recovery token that the cluster offers this worker, if any",
		Run:   typed(takeRecoveryToken),
	}
}

func takeRecoveryToken(p *plan.Plan) error {
	facts := p.Facts
	node := facts.Server.Node
	switch {
	case node.Enrolment == api.Enrolment{} && !facts.Node.Recovery.File.Exists() && !facts.Node.Recovery.Unread:
	case p.Policy.Trigger == plan.KubeletStart: // the kubelet is waiting
	case node.Exists != kube.Yes || facts.Fault() != nil || facts.Best() == nil: // the token can wait for the run after the repair
	case facts.Node.Moved || facts.NameTaken() != nil || !facts.HasKubelet():
		// A copy of the disk must not take the token away from the machine that is this Node.
	default:
		p.Changes = append(p.Changes, recoverytoken.NewChange(p))
	}
	return nil
}
