package phases

import (
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
)

// CA returns the phase that brings a control-plane node's CAs to an extension, or to one stage of a rotation.
// The "ca" commands work out that change, so other programs have no use for this phase.
func CA(change *ca.Change) kubeadm.Phase {
	return kubeadm.Phase{Name: ca.Phase, Run: onPlan(change.AddTo)}
}
