package fleet

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/utils/ptr"
)

// secondLook is longer than the two seconds in which a leader renews its Lease by default.
const secondLook = 3 * time.Second

// controllerFacts tells whether a controller manager leads. Neither is set if it runs without leader election.
type controllerFacts struct {
	up, down bool
	renewed  time.Time
}

func (c *Client) observeController(ctx context.Context) (controllerFacts, error) {
	leases := c.api.CoordinationV1().Leases(metav1.NamespaceSystem)
	first, err := leases.Get(ctx, constants.KubeControllerManager, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && first.Spec.RenewTime == nil {
		return controllerFacts{}, nil
	}
	if err != nil {
		return controllerFacts{}, err
	}
	if held(first, c.now()) {
		return controllerFacts{up: true}, nil
	}
	// The time in the Lease is by its holder's clock. Only a Lease that stands still proves the holder gone.
	select {
	case <-ctx.Done():
		return controllerFacts{}, ctx.Err()
	case <-time.After(secondLook):
	}
	second, err := leases.Get(ctx, constants.KubeControllerManager, metav1.GetOptions{})
	if err != nil {
		return controllerFacts{}, err
	}
	moved := !second.Spec.RenewTime.Equal(first.Spec.RenewTime)
	return controllerFacts{up: moved, down: !moved, renewed: first.Spec.RenewTime.Time}, nil
}

func held(lease *coordinationv1.Lease, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.Spec.HolderIdentity, "") != "" && now.Sub(lease.Spec.RenewTime.Time).Abs() <= duration
}
