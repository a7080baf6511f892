package staticpod

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// standbyTime is how long a replica that is not the leader must have run. Nothing else shows that it gets through its start-up.
const standbyTime = 10 * time.Second

var errJustStarted = errors.New("it has only just started")

// exitsToFail is how often a restarted pod must exit by itself to count as failed. The kubelet may wait
// minutes before it starts a pod, so a pod that does not run has not failed.
const exitsToFail = 2

// beforeRestart is what Prove needs to tell that a restart has broken the pod.
type beforeRestart struct {
	worked   bool
	restarts int // as the kubelet counts them
}

func (s *Service) noteRestart(seen podState) {
	if s.before == nil {
		s.before = &beforeRestart{worked: seen.process != nil && s.hasLasted(seen.process)}
	}
	_, s.before.restarts = seen.Runs(s.plan.Surveyor.Root, s.plan.Facts.Name)
}

func (s *Service) hasLasted(process *proc.Process) bool {
	return s.plan.Surveyor.Now().Sub(process.StartedAt) >= standbyTime
}

// Prove implements plan.Service. One of kubeadm's pods is proven when it runs and has its present certificates, this
// node's API server answers it, and the component has a leader that has renewed its Lease. An add-on must only stay up.
func (s *Service) Prove(ctx context.Context) error {
	var lacking error
	progress := poll.Progress(s.plan.Say)
	err := poll.Until(ctx, func() (bool, error) {
		why := s.lacks(ctx)
		if ctx.Err() == nil {
			lacking = why
			progress(s.String(), why)
		}
		if why == nil || errors.Is(why, errNoManifest) {
			return true, nil
		}
		return false, s.failure(ctx)
	})
	_, container := path.Split(s.Name())
	next := "see why, then run this again:  crictl ps -a --name " + remedy.Quote(container)
	switch {
	case errors.Is(err, plan.ErrFailed):
		return remedy.With(err, next)
	case err != nil && lacking != nil:
		return remedy.With(fmt.Errorf("%w while waiting for %s: %w", err, s, lacking), next)
	case err != nil || lacking != nil:
	case !s.component.IsAddOn():
		s.plan.Say(fmt.Sprintf("Proven: %s works with its present certificates", s))
	case s.before == nil || s.before.worked:
		s.plan.Say(fmt.Sprintf("Proven: %s has started with the present files, and stays up", s))
	}
	return err
}

// failure returns plan.ErrFailed if the pod worked before this run restarted it, and keeps exiting although what it
// depends on is up. etcd never fails in this sense, because one node cannot tell that from a wait for the quorum.
func (s *Service) failure(ctx context.Context) error {
	if s.before == nil || !s.before.worked || s.Name() == constants.Etcd || s.plan.Facts.Offline {
		return nil
	}
	pod, _ := s.readPod() // without a manifest there is no count
	if _, restarts := pod.Runs(s.plan.Surveyor.Root, s.plan.Facts.Name); restarts <= s.before.restarts+exitsToFail || !s.dependenciesAreUp(ctx) {
		return nil
	}
	return fmt.Errorf("%s %w: it has exited %d times since its restart", s, plan.ErrFailed, exitsToFail)
}

func (s *Service) dependenciesAreUp(ctx context.Context) bool {
	if s.Name() == constants.KubeAPIServer {
		_, err := checkEtcd(ctx, s.plan)
		return err == nil
	}
	// The proofs come in order, so every service before this one has been seen to work by now, unless it is still pending.
	state := s.plan.State()
	return state.PendingFor(ledger.Kubelet).IsZero() && state.PendingFor(constants.KubeAPIServer).IsZero()
}

// holds reports whether this node's replica has the Lease.
func (s *Service) holds(leader kube.Leader) bool {
	return strings.HasPrefix(leader.Holder, s.plan.Facts.Name+"_")
}

func (s *Service) lacks(ctx context.Context) error {
	seen, err := s.look(ctx)
	switch {
	case err != nil:
		return err
	case seen.IsAddOn() && s.before != nil && !s.before.worked && !seen.needsRestart():
		return nil // it kept exiting before too, so it is enough that the old process is gone
	case seen.process == nil:
		return errors.New("it is not running")
	case seen.needsRestart():
		return errors.New("it still holds its old certificates")
	case seen.IsAddOn() && !s.hasLasted(seen.process):
		return errJustStarted
	case seen.IsAddOn():
		return nil
	case seen.unserved != nil || s.Name() == constants.Etcd: // the API server's proof needs etcd to work
		return seen.unserved
	}
	leader, err := s.leader(ctx)
	startedAt := seen.process.StartedAt
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err): // accepted, by a version that elects without Leases
		return nil
	case err != nil || !seen.Elects():
		return err
	case !leader.Renewed.After(startedAt):
		return errors.New("no leader has renewed its Lease")
	case !s.holds(leader) && !s.hasLasted(seen.process):
		return errJustStarted
	}
	return nil
}

// leader reads a leader's Lease with the component's own kubeconfig. The API server has none, so
// it is asked with another's: those name this node's API server, and the answer has to come from etcd.
func (s *Service) leader(ctx context.Context) (kube.Leader, error) {
	asker, surveyor := s.component, s.plan.Surveyor
	for _, other := range controlplane.Components {
		if s.component.Kubeconfig == "" && other.Kubeconfig != "" {
			if asker = other; s.plan.Facts.ControlPlane.Leaf(other.Kubeconfig).Cert() != nil {
				break
			}
		}
	}
	return asker.ReadLeader(ctx, surveyor.Root, surveyor.Now)
}
