package staticpod

// This file orders the restarts of one node's pods.

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

// RestartOrder implements plan.Ordered. An add-on always counts as a possible leader, because we cannot ask it and it
// may hold the cluster's virtual IP.
//
// An API server with a shutdown delay goes on serving after it is told to stop. If it works with the new files, the other
// pods restart before it, and use that delay to show that they stay up. etcd's restart begins with the API server's.
func (s *Service) RestartOrder(ctx context.Context) plan.Order {
	if s.component.IsAddOn() {
		return plan.AfterStandbys
	}
	if s.component.Kubeconfig != "" {
		if leader, err := s.leaderNow(ctx); err != nil || s.holds(leader) {
			return plan.AfterStandbys
		}
	} else if s.shutdownDelay() > 0 {
		if _, err := s.leaderNow(ctx); err == nil {
			return plan.AfterClients
		}
	}
	return plan.First
}

// leaderNow is leader, but it does not wait for an API server that is down or slow.
func (s *Service) leaderNow(ctx context.Context) (kube.Leader, error) {
	if !s.plan.Facts.Server.Reachable() {
		return kube.Leader{}, survey.ErrNoAPI
	}
	asking, cancel := poll.Within(ctx, 2*time.Second, 0.1)
	defer cancel()
	return s.leader(asking)
}

// shutdownDelay returns that of this node's API server, or zero if it is not known.
func (s *Service) shutdownDelay() time.Duration {
	apiServer, _ := controlplane.APIServer.ReadPod(s.plan.Surveyor.Root, s.plan.Facts.Kubelet.StaticPodPath)
	return apiServer.ShutdownDelay
}

// prepareRestart orders this restart relative to the pods that this pod depends on, and the pods that depend on it.
func (s *Service) prepareRestart(ctx context.Context) error {
	apiServer := s.plan.Service(constants.KubeAPIServer)
	switch {
	case s.Name() == constants.Etcd:
		if err := s.obstacle(s.plan.Facts); err != nil {
			return err
		}
		if err := s.releaseEtcd(ctx); err != nil {
			return err
		}
		// This node's API server uses only this etcd member. Stop the API server first, so that no request waits for
		// the member.
		return apiServer.Restart(ctx)
	case s.Name() == constants.KubeAPIServer:
		s.awaitClients(ctx)
	case s.component.Kubeconfig != "" && s.plan.Facts.Server.Reachable() && !s.plan.State().PendingFor(constants.Etcd).IsZero():
		// Wait for the API server, which was restarted with etcd. Without it this pod would exit, and then wait for the
		// kubelet's back-off. A timeout is ignored here, because the proof reports it.
		waiting, cancel := poll.Within(ctx, time.Minute, 0.5)
		defer cancel()
		_ = poll.Until(waiting, func() (bool, error) {
			_, err := s.leader(waiting)
			return err == nil || apierrors.IsNotFound(err), nil
		})
	}
	return nil
}

// awaitClients delays the API server's restart, so that each pod that was restarted before it gets its standbyTime while
// the server still serves. A pod that does not come up is left to its own proof.
func (s *Service) awaitClients(ctx context.Context) {
	waiting, cancel := poll.Within(ctx, 2*standbyTime, 0.2)
	defer cancel()
	needed := standbyTime - s.shutdownDelay()
	isStarting := func(service plan.Service) bool {
		client, isPod := service.(*Service)
		if !isPod || client == s || client.Name() == constants.Etcd || client.before == nil {
			return false
		}
		seen, err := client.look(waiting)
		return err == nil && (seen.process == nil || seen.needsRestart() || s.plan.Surveyor.Now().Sub(seen.process.StartedAt) < needed)
	}
	_ = poll.Until(waiting, func() (bool, error) { return !slices.ContainsFunc(s.plan.Services, isStarting), nil })
}
