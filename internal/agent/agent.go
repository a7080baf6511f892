// Package agent watches one node from a DaemonSet. It publishes what it finds under the node's own
// identity, serves it as metrics and, when asked to, repairs the node in turn with the other agents.
package agent

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
)

const (
	// stepTimeout bounds a check, and each exchange with the API server.
	stepTimeout = time.Minute
	// firstRetry is the wait after something was left undone. It doubles, up to the interval.
	firstRetry = 5 * time.Second
	// jitter keeps the agents of a cluster from asking in step.
	jitter = 0.2
)

// Host is the node that an agent looks after.
type Host interface {
	// Check examines the node and changes nothing.
	Check(ctx context.Context) Check
	// Repair runs an unattended repair, and reports whether it changed anything, or with dryRun, would.
	Repair(ctx context.Context, dryRun bool) (changed bool, err error)
}

// Check is the outcome of examining a node.
type Check struct {
	metrics.Reading
	// ServerTime is when it was made, by the API server's clock.
	ServerTime time.Time
	// AsNode calls use with a client that has the node's identity. It fails if no credential of the node works.
	AsNode func(use func(kubernetes.Interface) error) error
}

// Agent checks a host at intervals.
type Agent struct {
	Host     Host
	Interval time.Duration
	Turns    *Turns // nil if it only reports
	Log      report.Progress

	latest atomic.Pointer[metrics.Reading]
	said   map[string]string
}

// Run works until ctx ends. No failure stops it: it is logged, and tried again.
func (a *Agent) Run(ctx context.Context) {
	retry := a.newRetry()
	for ctx.Err() == nil {
		check, published := a.checkAndPublish(ctx)
		next := time.Now().Add(wait.Jitter(a.Interval, jitter))
		if a.Turns != nil && !diagnosis.Healthy(check.Findings) {
			if outcome, ran := a.repairInTurn(ctx, check, next); ran {
				check, published = a.checkAndPublish(ctx)
				next = time.Now().Add(wait.Jitter(a.Interval, jitter))
				if outcome != nil {
					a.announce(ctx, check, *outcome)
				}
			}
		}
		if published {
			retry = a.newRetry()
			sleep(ctx, time.Until(next))
		} else {
			sleep(ctx, retry.Step())
		}
	}
}

func (a *Agent) checkAndPublish(ctx context.Context) (check Check, published bool) {
	bounded, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if check = a.Host.Check(bounded); ctx.Err() != nil {
		return check, false // an interrupted check says nothing about the node
	}
	a.latest.Store(&check.Reading)
	a.logFindings(check.Findings)
	err := check.AsNode(func(api kubernetes.Interface) error { return a.publish(bounded, api, check) })
	a.logFailure("publish", err)
	return check, err == nil
}

func (a *Agent) newRetry() *wait.Backoff {
	const doublings = 32 // more than any interval takes
	return &wait.Backoff{Duration: min(firstRetry, a.Interval), Factor: 2, Jitter: jitter, Steps: doublings, Cap: a.Interval}
}

// sleep reports whether the whole time has passed.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
