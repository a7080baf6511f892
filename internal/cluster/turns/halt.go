package turns

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const haltReasonAnnotation = api.Domain + "/reason"

// Halt says whose repair failed, and why.
type Halt struct{ Namespace, Node, Reason string }

// Lease returns the object that records the halt. It has no duration: only an operator ends it.
func (h Halt) Lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: api.HaltLease, Namespace: h.Namespace,
			Annotations: map[string]string{haltReasonAnnotation: api.Clip(h.Reason)},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &h.Node},
	}
}

// HaltOf reads such a Lease. Anyone may have written it, so its text is made safe.
func HaltOf(lease *coordinationv1.Lease) Halt {
	return Halt{
		Namespace: lease.Namespace,
		Node:      api.Clip(ptr.Deref(lease.Spec.HolderIdentity, "")),
		Reason:    api.Clip(lease.Annotations[haltReasonAnnotation]),
	}
}
