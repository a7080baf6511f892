package ca

// This file has the waiting of a command with --until.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// The pause between two tries grows from the first value to the second. Each try lists all Nodes.
	shortestPause, longestPause = time.Second, 30 * time.Second
	// reminderTime is how often a command repeats why it waits.
	reminderTime = time.Minute
	// yieldTime is longer than a command on another node needs to notice that it may go on.
	yieldTime = 8 * time.Second
)

// bound limits ctx to the time that the work of one stage may take.
func (o Options) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, o.Timeout, remedy.With(fmt.Errorf("the --timeout of %s has passed", o.Timeout), "run this again, with a longer --timeout if necessary"))
}

// patiently repeats try for as long as only other nodes hold it up. Each try has its own time limit, and begins with
// fresh facts.
func (n *node) patiently(ctx context.Context, try func(context.Context) (repair.Outcome, error)) (total repair.Outcome, _ error) {
	began := time.Now()
	var said string
	var saidAt time.Time
	sickSince := began
	for {
		tried := time.Now()
		bounded, cancel := n.bound(ctx)
		err := n.look(bounded)
		if err == nil {
			var outcome repair.Outcome
			outcome, err = try(bounded)
			total = total.Then(outcome)
		}
		cancel()

		// An API server is down for a while when it restarts. Only waiting for a stage may take hours.
		sick := errors.Is(err, survey.ErrNoAPI) || errors.Is(err, survey.ErrSlowAPI) || errors.Is(err, staticpod.ErrUnhealthy) || isLostRequest(err)
		if !sick {
			sickSince = time.Now()
		}
		mayPass := errors.Is(err, errNotReady) || errors.Is(err, plan.ErrQueued) || sick && time.Since(sickSince) < n.Timeout
		if !mayPass || n.Policy.DryRun || time.Since(began) >= n.Patience {
			return total, err
		}
		if text := err.Error(); text != said || time.Since(saidAt) >= reminderTime {
			said, saidAt = text, time.Now()
			n.say("Waiting, because %s", text)
		}
		select {
		case <-ctx.Done():
			return total, fmt.Errorf("%w while waiting, because %w", context.Cause(ctx), err)
		case <-time.After(min(max(time.Since(began)/60, time.Since(tried), shortestPause), longestPause)):
		}
	}
}

// isLostRequest reports whether a request has failed in a way that the restart of an API server or of etcd can cause.
func isLostRequest(err error) bool {
	_, unanswered := errors.AsType[*url.Error](err)
	status, answered := errors.AsType[*apierrors.StatusError](err)
	// client-go has no error type for an answer that began and then broke off.
	cutOff := err != nil && strings.Contains(err.Error(), "error when reading response body")
	return unanswered || cutOff || errors.Is(err, staticpod.ErrOwnMember) ||
		answered && (status.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err))
}

// queue waits while another node has the turn, so that this wait does not use up the stage's time. If it has waited for
// long, it returns plan.ErrQueued, and the next try checks the cluster again.
//
// The node with the leading controller manager also lets the others go first. Each restart of a leader leaves the cluster
// without one for 15 seconds, and passes the leadership to a node that may be restarted next.
func (n *node) queue(ctx context.Context, m move) error {
	if n.Patience == 0 || n.Policy.DryRun {
		return nil
	}
	waiting, cancel := poll.Within(ctx, n.Timeout/5, 1)
	defer cancel()
	lastBusy, holder := time.Now(), ""
	// A request that fails only ends the wait. The engine asks for the turn again.
	_ = wait.PollUntilContextCancel(waiting, time.Second/2, true, func(ctx context.Context) (bool, error) {
		turn, err := kube.ReadTurn(ctx, m.cluster.API())
		if err != nil || turn.Holder == n.facts.Name || turn.Halt(n.now()) != "" {
			return true, err
		}
		if turn.Holder != "" {
			if lastBusy = time.Now(); turn.Holder != holder {
				holder = turn.Holder
				n.say("Waiting, because node %q %v", holder, plan.ErrQueued)
			}
			return false, nil
		}
		leader, err := kube.ReadLeader(ctx, m.cluster.API(), constants.KubeControllerManager)
		if err != nil || !leader.HeldOn(cmp.Or(n.facts.Kubelet.Hostname, n.facts.Name)) {
			return true, err
		}
		seen, err := observe(ctx, m.cluster)
		remains := slices.ContainsFunc(seen.controlPlanes(), func(peer member) bool { return peer.name != n.facts.Name && peer.in(m.to).Stage == m.from.Stage })
		return !remains || time.Since(lastBusy) > yieldTime, err
	})
	if waiting.Err() != nil && holder != "" {
		return fmt.Errorf("node %q %w", holder, plan.ErrQueued)
	}
	return nil
}
