package staticpod

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// standbyTime is how long a replica that is not the leader must have run. Nothing else shows that it gets through its start-up.
const standbyTime = 10 * time.Second

// Prove implements plan.Service. A pod is proven when it runs and has its present certificates, this
// node's API server answers it, and the component has a leader that has renewed its Lease.
//
// It never returns plan.ErrFailed. A control plane may be waiting for etcd's quorum, which one node
// cannot tell from a failure, and the certificates that an undo would bring back are about to expire.
func (s *Service) Prove(ctx context.Context) error {
	var lacking error
	progress := poll.Progress(func(text string) { s.plan.Say(Phase, text) })
	err := poll.Until(ctx, func() (bool, error) {
		why := s.lacks(ctx)
		if ctx.Err() == nil {
			lacking = why
			progress(s.Name(), why)
		}
		return why == nil || errors.Is(why, errNoManifest), nil
	})
	switch {
	case err != nil && lacking != nil:
		return remedy.With(fmt.Errorf("%w while waiting for %s: %w", err, s, lacking),
			"see why, then run this again:  crictl ps -a --name "+s.Name())
	case err == nil && lacking == nil:
		s.plan.Say(Phase, fmt.Sprintf("Proven: %s works with its present certificates", s))
	}
	return err
}

func (s *Service) lacks(ctx context.Context) error {
	seen, err := s.look(ctx)
	switch {
	case err != nil:
		return err
	case seen.process == nil:
		return errors.New("it is not running")
	case seen.needsRestart():
		return errors.New("it still holds its old certificates")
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
	case !strings.HasPrefix(leader.Holder, s.plan.Facts.Name+"_") && s.plan.Surveyor.Now().Sub(startedAt) < standbyTime:
		return errors.New("it has only just started")
	}
	return nil
}

// leader reads a leader's Lease with the component's own kubeconfig. The API server has none, so
// it is asked with another's: those name this node's API server, and the answer has to come from etcd.
func (s *Service) leader(ctx context.Context) (kube.Leader, error) {
	surveyor := s.plan.Surveyor
	var errs []error
	for _, asker := range controlplane.Components {
		if asker.Kubeconfig == "" || s.component.Kubeconfig != "" && asker.Name != s.Name() {
			continue
		}
		kubeconfig := ondisk.ReadKubeconfig(surveyor.Root, filepath.Join(constants.KubernetesDir, asker.Kubeconfig))
		if kubeconfig.Err != nil {
			errs = append(errs, kubeconfig.Err)
			continue
		}
		client, err := kube.New(kubeconfig.Endpoint, kubeconfig.Identity(), surveyor.Now)
		if err != nil {
			return kube.Leader{}, err
		}
		defer client.Close()
		return kube.ReadLeader(ctx, client.API(), asker.Name)
	}
	return kube.Leader{}, errors.Join(errs...)
}
