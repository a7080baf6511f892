// Package agent watches one node from a DaemonSet. It publishes its findings with the node's own identity, and serves
// them as metrics. If repairs are enabled, it also repairs the node, taking turns with the other agents.
package agent

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
)

const (
	// stepTimeout bounds a check, and each exchange with the API server.
	stepTimeout = time.Minute
	// firstRetry is the first wait after a failed attempt. The wait doubles each time, up to the interval.
	firstRetry = 5 * time.Second
	// jitter keeps the agents of a cluster from calling the API server at the same moment.
	jitter = 0.2
)

// Host is the node that an agent looks after.
type Host interface {
	// Check examines the node and changes nothing.
	Check(ctx context.Context) Check
	// Assess predicts what Repair would do, and changes nothing.
	Assess(ctx context.Context) repair.Assessment
	// Repair runs an unattended repair, and reports whether it changed anything.
	Repair(ctx context.Context) (changed bool, err error)
	// SecureKeys moves our copies of keys to where "kubeadm reset" removes them, as every run does.
	SecureKeys(ctx context.Context) error
}

// Check is the outcome of examining a node.
type Check struct {
	metrics.Reading
	// ServerTime is the time of the check, by the API server's clock.
	ServerTime time.Time
	// Limit is the first expiry that this agent will not prevent.
	Limit api.Limit
	// Trust is the report of CAs to write to the Node. It is nil if the Node needs no update.
	Trust *api.TrustReport
	// AsNode calls use with a client that has the node's identity. It fails if no credential of the node works.
	AsNode func(use func(kubernetes.Interface) error) error
}

// Agent checks a host at intervals.
type Agent struct {
	Host     Host
	Interval time.Duration
	Turns    *turns.Turns // nil if the agent only reports
	Log      api.Progress
	Version  string

	latest atomic.Pointer[metrics.Reading]
	said   map[string]string
	// urgentSince is when an urgent repair first failed to acquire a Lease, or zero.
	urgentSince time.Time
}

// Run checks the host until ctx ends. A failure never stops it: the failure is logged, and the step is tried again.
func (a *Agent) Run(ctx context.Context) {
	var pause time.Duration
	retry := a.newRetry()
	repeat(ctx, func() time.Duration { return pause }, func() bool {
		if next, published := a.round(ctx); published {
			pause, retry = time.Until(next), a.newRetry()
		} else {
			pause = retry()
		}
		return false
	})
}

// round checks the node, repairs it if needed, and returns the time of the next check.
func (a *Agent) round(ctx context.Context) (next time.Time, published bool) {
	check, published := a.checkAndPublish(ctx)
	next = time.Now().Add(wait.Jitter(a.Interval, jitter))
	if a.Turns != nil {
		a.logFailure("keys", a.Host.SecureKeys(ctx)) // this restarts nothing, so it needs no Lease
	}
	if a.Turns == nil || api.VerdictOf(check.Findings) != api.VerdictNeedsAction {
		a.urgentSince = time.Time{}
		return next, published
	}
	outcome, ran := a.repairInTurn(ctx, check, next)
	if !ran {
		return next, published
	}
	check, published = a.checkAndPublish(ctx)
	if outcome != nil {
		a.announce(ctx, check, *outcome)
	}
	return time.Now().Add(wait.Jitter(a.Interval, jitter)), published
}

func (a *Agent) checkAndPublish(ctx context.Context) (check Check, published bool) {
	bounded, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if check = a.Host.Check(bounded); ctx.Err() != nil {
		return check, false // an interrupted check says nothing about the node
	}
	a.latest.Store(&check.Reading)
	a.logFindings(check.Findings)
	err := check.AsNode(func(clientset kubernetes.Interface) error { return a.publish(bounded, clientset, check) })
	a.logFailure("publish", err)
	return check, err == nil
}

// newRetry returns a new exponential back-off, from firstRetry up to the interval.
func (a *Agent) newRetry() wait.DelayFunc {
	const doublings = 32 // enough to reach any interval
	return wait.Backoff{Duration: min(firstRetry, a.Interval), Factor: 2, Jitter: jitter, Steps: doublings, Cap: a.Interval}.DelayFunc()
}

// repeat calls step at once, and again after each pause, until step is done or ctx ends.
func repeat(ctx context.Context, pause wait.DelayFunc, step func() (done bool)) {
	// If its first pause is zero, Until never pauses again.
	nonzero := wait.DelayFunc(func() time.Duration { return max(pause(), time.Millisecond) })
	// The only error is that ctx has ended, which the caller can see for itself.
	_ = nonzero.Until(ctx, true, true, func(context.Context) (bool, error) { return step(), nil })
}
