package staticpod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

const (
	// quickStop is the shutdown time for a pod that has no requests to finish.
	quickStop = 3 * time.Second
	// idleStop is for an API server that had no request in progress shortly before it stopped listening. It leaves time
	// for one that arrived after that.
	idleStop = 5 * time.Second
	// The server is asked about its requests every lookInterval, and the answers of the last recentLooks count. One is too
	// few: it may meet a short request, or be cut off when the server stops listening.
	lookInterval, recentLooks = time.Second / 2, 4
)

// stop ends a process. It waits for the process to exit, and kills it when its time is up.
//
// etcd gets the grace period that the kubelet would give it. A leader transfers its leadership at the end of its
// shutdown, and if it is killed before that, all writes wait for an election. The API server gets the same period to
// finish its requests. It never exits that soon, because it also waits a minute for watches, which do not end. So if it
// is seen to have no other request, it is not given the whole period.
func (s *Service) stop(ctx context.Context, process machine.Process, pod controlplane.Pod) error {
	grace := quickStop
	if (s.Name() == constants.KubeAPIServer || s.Name() == constants.Etcd) && s.plan.Facts.Server.Reachable() {
		grace = pod.Grace
	}
	drains := s.Name() == constants.KubeAPIServer && grace > idleStop
	var looks []bool // whether the server was idle, newest first
	if drains {
		idle, _ := s.isIdle(ctx, pod) // an error counts as busy
		looks = []bool{idle}
	}
	if err := process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("cannot restart %s: %w", s, err)
	}
	draining, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	exited := func() bool { return process.Signal(syscall.Signal(0)) != nil }
	if drains {
		// With --shutdown-delay-duration, the server goes on taking requests for a while.
		_ = wait.PollUntilContextCancel(draining, lookInterval, false, func(ctx context.Context) (bool, error) { // the wait below handles the end of the time
			idle, err := s.isIdle(ctx, pod)
			if closed := errors.Is(err, syscall.ECONNREFUSED); closed || exited() {
				return true, nil
			}
			looks = append([]bool{idle}, looks[:min(len(looks), recentLooks-1)]...)
			return false, nil
		})
	}
	if slices.Contains(looks, true) {
		draining, cancel = context.WithTimeout(draining, idleStop)
		defer cancel()
	}
	if poll.Until(draining, func() (bool, error) { return exited(), nil }) != nil && ctx.Err() == nil {
		_ = process.Signal(syscall.SIGKILL) // the process may have exited by now; if it survives, the proof notices
	}
	return nil
}

// isIdle reports whether this node's API server is working on no request but this one. A watch does not count once it
// has begun.
func (s *Service) isIdle(ctx context.Context, pod controlplane.Pod) (bool, error) {
	surveyor := s.plan.Surveyor
	admin := ondisk.ReadKubeconfig(surveyor.Root, controlplane.AdminKubeconfig)
	endpoint := kube.Endpoint{Server: pod.Command.AdvertisedURL(), CA: admin.Endpoint.CA}
	return kube.Ask(endpoint, admin.Identity(), surveyor.Now, func(client *kube.Client) (bool, error) {
		requests, found, err := kube.Metric(ctx, client.API(), "apiserver_flowcontrol_current_executing_requests")
		return found && requests <= 1, err
	})
}
