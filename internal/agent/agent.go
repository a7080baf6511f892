// Package agent watches one node from a DaemonSet. It publishes what it finds under the node's own
// identity, serves it as metrics and, when asked to, repairs the node in turn with the other agents.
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
	// firstRetry is the wait after something was left undone. It doubles, up to the interval.
	firstRetry = 5 * time.Second
	// jitter keeps the agents of a cluster from asking in step.
	jitter = 0.2
)

// Host is the node that an agent looks after.
type Host interface {
	// Check examines the node and changes nothing.
	Check(ctx context.Context) Check
	// Assess says what Repair would come to, and changes nothing.
	Assess(ctx context.Context) repair.Assessment
	// Repair runs an unattended repair, and reports whether it changed anything.
	Repair(ctx context.Context) (changed bool, err error)
	// SecureKeys moves our copies of keys to where "kubeadm reset" removes them, as every run does.
	SecureKeys(ctx context.Context) error
}

// Check is the outcome of examining a node.
type Check struct {
	metrics.Reading
	// ServerTime is when it was made, by the API server's clock.
	ServerTime time.Time
	// Trust is what the Node should say about its CAs and does not, or nil.
	Trust *api.TrustReport
	// AsNode calls use with a client that has the node's identity. It fails if no credential of the node works.
	AsNode func(use func(kubernetes.Interface) error) error
}

// Agent checks a host at intervals.
type Agent struct {
	Host     Host
	Interval time.Duration
	Turns    *turns.Turns // nil if it only reports
	Log      api.Progress

	latest atomic.Pointer[metrics.Reading]
	said   map[string]string
	// urgentSince is when an urgent repair first went without a turn, or zero.
	urgentSince time.Time
}

// Run works until ctx ends. No failure stops it: it is logged, and tried again.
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

// round checks the node, repairs it if that is due, and returns when to check it next.
func (a *Agent) round(ctx context.Context) (next time.Time, published bool) {
	check, published := a.checkAndPublish(ctx)
	next = time.Now().Add(wait.Jitter(a.Interval, jitter))
	if a.Turns != nil {
		a.logFailure("keys", a.Host.SecureKeys(ctx)) // this restarts nothing, so it needs no turn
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

func (a *Agent) newRetry() wait.DelayFunc {
	const doublings = 32 // more than any interval takes
	return wait.Backoff{Duration: min(firstRetry, a.Interval), Factor: 2, Jitter: jitter, Steps: doublings, Cap: a.Interval}.DelayFunc()
}

// repeat calls step at once, and again after each pause, until step is done or ctx ends.
func repeat(ctx context.Context, pause wait.DelayFunc, step func() (done bool)) {
	// If its first pause is zero, Until never pauses again.
	nonzero := wait.DelayFunc(func() time.Duration { return max(pause(), time.Millisecond) })
	// The only error is that ctx has ended, which the caller can see for itself.
	_ = nonzero.Until(ctx, true, true, func(context.Context) (bool, error) { return step(), nil })
}
