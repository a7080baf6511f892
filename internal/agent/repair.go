package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
)

// errPostponed marks a repair that changed nothing, for a known reason that does not endanger other nodes.
var errPostponed = errors.New("the repair is postponed")

// urgentPatience is how long an urgent repair waits for a Lease before it starts without one. The wait lets nodes that
// need a repair at the same time still take turns, and gives an operator time to look at a failure that has stopped all
// repairs.
const urgentPatience = time.Hour

// repairInTurn runs a repair if the node needs one. It waits for a Lease until nextCheck at most. It returns the Event
// to record, which is nil unless the repair changed something or failed.
func (a *Agent) repairInTurn(ctx context.Context, check Check, nextCheck time.Time) (outcome *kube.Event, ran bool) {
	// A Lease with an empty holder counts as free, so a Lease acquired without a node name would not make other nodes
	// wait.
	if check.Node == "" {
		a.logFailure("repair", errors.New("cannot acquire a repair Lease: the node's name cannot be determined"))
		return nil, false
	}
	// A node that cannot be repaired acquires no Lease, so it does not delay or stop the other nodes.
	assessment := a.Host.Assess(ctx)
	if assessment.Readiness == repair.Refused {
		a.logFailure("repair", fmt.Errorf("cannot repair this node: %w", assessment.Err))
	}
	if !assessment.Urgent {
		a.urgentSince = time.Time{}
	}
	if assessment.Readiness != repair.Due {
		return nil, false
	}
	turn := a.awaitTurn(ctx, check.Node, nextCheck)
	switch {
	case turn != nil:
		a.Log.Say("repair", "Starting the repair, with the Lease "+turn.Name)
	case assessment.Urgent && a.waitedLongEnough(check) && ctx.Err() == nil:
		a.Log.Say("repair", "Starting the repair without waiting any longer for other nodes, because the certificate could expire first")
	default:
		return nil, false
	}
	a.urgentSince = time.Time{}

	changed, err := a.Host.Repair(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, false // the replacement pod takes over the Lease, or the Lease expires
	case errors.Is(err, errPostponed):
		a.Log.Say("repair", "Ended: "+err.Error())
	case err != nil:
		a.Log.Say("repair", "The repair failed, which stops repairs on all nodes: "+err.Error())
		a.halt(ctx, check.Node, err)
		outcome = &kube.Event{Type: corev1.EventTypeWarning, Reason: "CredentialRepairFailed", Message: err.Error()}
	case changed:
		a.Log.Say("repair", "Ended: the node is repaired")
		outcome = &kube.Event{Type: corev1.EventTypeNormal, Reason: "CredentialRepaired", Message: "the kubelet's credential is repaired"}
	default:
		a.Log.Say("repair", "Ended: nothing was left to change")
	}
	if turn != nil {
		bounded, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		a.logFailure("repair", a.Turns.GiveBack(bounded, turn))
	}
	return outcome, true
}

// waitedLongEnough reports whether an urgent repair has waited for a Lease for urgentPatience, or for half of the time
// that the kubelet's certificate has left. A certificate must not expire because repairs are stopped or other nodes are
// ahead in the queue.
func (a *Agent) waitedLongEnough(check Check) bool {
	if a.urgentSince.IsZero() {
		a.urgentSince = check.Time
	}
	patience := urgentPatience
	if check.InUse != nil && check.InUse.NotAfter.After(check.ServerTime) {
		patience = min(patience, check.InUse.NotAfter.Sub(check.ServerTime)/2)
	}
	return time.Since(a.urgentSince) >= patience
}

// awaitTurn acquires a repair Lease. It returns nil if it has none by the given time.
func (a *Agent) awaitTurn(ctx context.Context, node string, until time.Time) (turn *coordinationv1.Lease) {
	// The deadline applies only to the pauses. A request that was canceled halfway might acquire a Lease without the
	// agent knowing.
	waiting, stop := context.WithDeadline(ctx, until)
	defer stop()
	repeat(waiting, a.newRetry(), func() bool {
		bounded, cancel := context.WithTimeout(ctx, turns.LeaseTimeout)
		defer cancel()
		var err error
		turn, err = a.Turns.Take(bounded, node)
		a.logFailure("repair", err)
		return err == nil
	})
	return turn
}

// halt records a failure that stops all agents from repairing. It retries until that succeeds, so the caller keeps its
// Lease until the other agents can see the failure.
func (a *Agent) halt(ctx context.Context, node string, failure error) {
	repeat(ctx, a.newRetry(), func() bool {
		bounded, cancel := context.WithTimeout(ctx, turns.LeaseTimeout)
		defer cancel()
		err := a.Turns.Halt(bounded, node, failure)
		a.logFailure("repair", err)
		if err != nil {
			a.checkAndPublish(ctx) // the report must not go stale meanwhile
		}
		return err == nil
	})
}

// announce records the outcome of a repair as an Event. The check must be from after the repair, because an earlier
// check may hold the credential that had stopped working.
func (a *Agent) announce(ctx context.Context, check Check, outcome kube.Event) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	a.logFailure("publish", check.AsNode(func(clientset kubernetes.Interface) error {
		return outcome.Record(ctx, clientset, check.Node, check.ServerTime)
	}))
}
