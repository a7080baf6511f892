package status

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// secondLook is longer than the two seconds in which a leader renews its Lease by default.
const secondLook = 3 * time.Second

// controllerFacts tells whether a controller manager leads. Neither is set if it runs without leader election.
type controllerFacts struct {
	up, down bool
	renewed  time.Time
}

func observeController(ctx context.Context, c *cluster.Client) (controllerFacts, error) {
	first, err := kube.ReadLeader(ctx, c.API, constants.KubeControllerManager)
	switch {
	case apierrors.IsNotFound(err), err == nil && first.Renewed.IsZero():
		return controllerFacts{}, nil
	case err != nil:
		return controllerFacts{}, err
	case first.HeldAt(c.Clock.Now()):
		return controllerFacts{up: true}, nil
	}
	// The time in the Lease is by its holder's clock. Only a Lease that stands still proves the holder gone.
	var second kube.Leader
	err = wait.PollUntilContextCancel(ctx, secondLook, false, func(ctx context.Context) (done bool, err error) {
		second, err = kube.ReadLeader(ctx, c.API, constants.KubeControllerManager)
		return true, err
	})
	if err != nil {
		return controllerFacts{}, err
	}
	moved := !second.Renewed.Equal(first.Renewed)
	return controllerFacts{up: moved, down: !moved, renewed: first.Renewed}, nil
}
