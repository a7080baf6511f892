package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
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

// standbyTime is how long a replica that is not the leader must stay running. There is no other sign that it has
// finished starting.
const standbyTime = 10 * time.Second

var errJustStarted = errors.New("it has only just started")

// exitsToFail is how many times a restarted pod must exit to count as failed. A pod that is merely not running has not
// failed, because the kubelet may wait minutes before it starts the pod.
const exitsToFail = 2

// beforeRestart is the pod's state before its restart. Prove uses it to tell whether the restart broke the pod.
type beforeRestart struct {
	worked   bool
	restarts int // the kubelet's restart count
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

// Prove implements plan.Service. One of kubeadm's pods is proven when it runs with its current certificates, this
// node's API server accepts it, and the component's leader has renewed its Lease. etcd only has to serve its current
// certificates, and an add-on only has to stay running.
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
	s.proven = err == nil
	_, container := path.Split(s.Name())
	next := "find out why the pod does not work before you run this again:  crictl ps -a --name " + remedy.Quote(container)
	switch {
	case errors.Is(err, plan.ErrFailed):
		return remedy.With(err, next)
	case err != nil && lacking != nil:
		return remedy.With(fmt.Errorf("%w while waiting for %s: %w", err, s, lacking), next)
	case err != nil || lacking != nil:
	case s.Name() == constants.Etcd:
		s.plan.Say(fmt.Sprintf("Proven: %s serves its current certificates", s))
	case !s.component.IsAddOn():
		s.plan.Say(fmt.Sprintf("Proven: %s works with its current certificates", s))
	case s.before == nil || s.before.worked:
		s.plan.Say(fmt.Sprintf("Proven: %s is running, and does not need a restart to load the current files", s))
	}
	return err
}

// failure returns plan.ErrFailed if the pod worked before this run restarted it, and now keeps exiting although its
// dependencies work. It never does so for etcd, because one node cannot tell a failure from a wait for the quorum.
func (s *Service) failure(ctx context.Context) error {
	if s.before == nil || !s.before.worked || s.Name() == constants.Etcd || s.plan.Facts.Offline {
		return nil
	}
	pod, _ := s.readPod() // without a manifest, the restart count is zero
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
	// Services are proven in order, so each earlier service has been seen to work, unless it is still pending.
	state := s.plan.State()
	return state.PendingFor(ledger.Kubelet).IsZero() && state.PendingFor(constants.KubeAPIServer).IsZero()
}

// holds reports whether this node's replica holds the leader Lease. The Lease names the host, not the Node.
func (s *Service) holds(leader kube.Leader) bool {
	return leader.HeldOn(cmp.Or(s.plan.Facts.Kubelet.Hostname, s.plan.Facts.Name))
}

// lacks returns the reason why the pod is not proven yet, or nil if it is proven.
func (s *Service) lacks(ctx context.Context) error {
	seen, err := s.look(ctx)
	switch {
	case err != nil:
		return err
	case seen.IsAddOn() && s.before != nil && !s.before.worked && !seen.needsRestart():
		return nil // it was already crashing before the restart, so it is enough that the old process is gone
	case seen.process == nil:
		return errors.New("it is not running")
	case seen.needsRestart():
		return errors.New("it still uses its old certificates")
	case seen.IsAddOn() && !s.hasLasted(seen.process):
		return errJustStarted
	case seen.IsAddOn():
		return nil
	case seen.unserved != nil || s.Name() == constants.Etcd: // whether etcd works is checked by the API server's proof
		return seen.unserved
	}
	leader, err := s.leader(ctx)
	startedAt := seen.process.StartedAt
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err): // the credential was accepted, but this version does not use Leases for leader election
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

// leader reads the component's leader Lease with the component's own kubeconfig. The API server has neither, so it is
// tested with another component's. That kubeconfig points at this node's API server, and the answer must come from
// etcd.
func (s *Service) leader(ctx context.Context) (kube.Leader, error) {
	asker, surveyor := s.component, s.plan.Surveyor
	for _, other := range controlplane.Components {
		if s.component.Kubeconfig == "" && other.Kubeconfig != "" {
			asker = other
			if s.plan.Facts.ControlPlane.Leaf(other.Kubeconfig).Cert() != nil {
				break
			}
		}
	}
	return asker.ReadLeader(ctx, surveyor.Root, surveyor.Now)
}
