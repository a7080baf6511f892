package phases

import (
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
)

// CA returns the phase that applies a CA extension, or one stage of a CA rotation, on a control-plane node. Only the
// "ca" commands can build that change, so other programs have no use for this phase.
func CA(change *ca.Change) kubeadm.Phase {
	return kubeadm.Phase{Name: ca.Phase, Run: onPlan(change.AddTo)}
}
