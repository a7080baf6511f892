package status

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// secondLook is longer than the two seconds in which a leader renews its Lease by default.
const secondLook = 3 * time.Second

// controllerFacts says whether a controller manager is the leader. Neither up nor down is set if it runs without leader
// election.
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
	// The time in the Lease comes from the holder's clock, which may be wrong. So read the Lease again: the holder is
	// gone only if the Lease has not been renewed in between.
	var second kube.Leader
	err = wait.PollUntilContextCancel(ctx, secondLook, false, func(ctx context.Context) (done bool, err error) {
		second, err = kube.ReadLeader(ctx, c.API, constants.KubeControllerManager)
		return true, err
	})
	if err != nil {
		return controllerFacts{}, err
	}
	if !second.Renewed.Equal(first.Renewed) {
		return controllerFacts{up: true}, nil
	}
	unelected, err := runsWithoutElection(ctx, c)
	if apierrors.IsForbidden(err) {
		err = nil // the shipped role may not read pods, so the finding stays and its remedy names this cause
	}
	return controllerFacts{down: !unelected, renewed: first.Renewed}, err
}

// runsWithoutElection reports whether the Lease is only a leftover from before --leader-elect=false:
// every controller manager has that flag, and one of them is ready.
func runsWithoutElection(ctx context.Context, c *cluster.Client) (bool, error) {
	pods, err := c.API.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=" + constants.KubeControllerManager})
	if err != nil {
		return false, err
	}
	var ready bool
	for _, pod := range pods.Items {
		if !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return !kube.Elects(slices.Concat(c.Command, c.Args)) }) {
			return false, nil
		}
		ready = ready || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	return ready, nil
}
