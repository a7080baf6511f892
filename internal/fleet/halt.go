package fleet

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"
)

// HaltLease names the Lease, in the agents' namespace, that stops every agent from repairing while it exists.
const HaltLease = "kubeadm-finalize-halt"

const haltReasonAnnotation = domain + "/reason"

// Halt says whose repair failed, and why.
type Halt struct{ Namespace, Node, Reason string }

// Lease returns the object that records the halt. It has no duration: only an operator ends it.
func (h Halt) Lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: HaltLease, Namespace: h.Namespace,
			Annotations: map[string]string{haltReasonAnnotation: clip(h.Reason)},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &h.Node},
	}
}

// findHalt searches every namespace, because kustomize may have moved the agents.
func (c *Client) findHalt(ctx context.Context) (*Halt, error) {
	leases, err := c.api.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, HaltLease).String(),
	})
	if err != nil {
		return nil, err
	}
	for _, lease := range leases.Items {
		if lease.Name == HaltLease {
			return &Halt{lease.Namespace, ptr.Deref(lease.Spec.HolderIdentity, ""), lease.Annotations[haltReasonAnnotation]}, nil
		}
	}
	return nil, nil
}
