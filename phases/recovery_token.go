package phases

import (
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/recoverytoken"
)

// RecoveryToken returns the phase in which a worker fetches or replaces its recovery token, which lets it rejoin after
// its certificate has expired. The phase does nothing unless the cluster has offered a token. KubeletFinalize uses the
// token whether or not this phase runs.
func RecoveryToken() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  recoverytoken.Phase,
		Short: "Fetch the recovery token that the cluster offers this worker, if there is one",
		Run:   onNode(takeRecoveryToken),
	}
}

func takeRecoveryToken(p *plan.Plan) error {
	facts := p.Facts
	node := facts.Server.Node
	switch {
	case node.Enrolment == api.Enrolment{} && !facts.Node.Recovery.File.Exists() && !facts.Node.Recovery.Unread:
	case p.Policy.Trigger == plan.KubeletStart: // the kubelet is waiting for this hook to finish
	case node.Exists != kube.Yes || facts.Fault() != nil || facts.Best() == nil: // a run after the repair fetches the token
	case facts.Node.Moved || facts.NameTaken() != nil || !facts.HasKubelet():
		// A machine with a copy of the disk must not take the token away from the machine that really is this Node.
	default:
		p.Changes = append(p.Changes, recoverytoken.NewChange(p))
	}
	return nil
}
