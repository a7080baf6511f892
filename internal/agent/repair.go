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

// errPostponed marks a repair that changed nothing, for a known reason that is no danger to other nodes.
var errPostponed = errors.New("the repair is postponed")

// urgentPatience leaves the turns their effect on nodes that fall due together, and an operator time to look at a halt.
const urgentPatience = time.Hour

// repairInTurn runs a repair if one is due, and returns the Event that tells of it, if it deserves one.
// It waits for a turn until the next check is due.
func (a *Agent) repairInTurn(ctx context.Context, check Check, nextCheck time.Time) (outcome *kube.Event, ran bool) {
	// A Lease with an empty holder is free, so a turn taken without a name would keep no other node waiting.
	if check.Node == "" {
		a.logFailure("repair", errors.New("cannot take a turn: the node's name cannot be determined"))
		return nil, false
	}
	// A node that cannot be repaired takes no turn, so it neither delays nor halts the others.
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
		a.Log.Say("repair", "Starting, with the Lease "+turn.Name)
	case assessment.Urgent && a.waitedLongEnough(check) && ctx.Err() == nil:
		a.Log.Say("repair", "Starting without a turn, because the certificate could expire")
	default:
		return nil, false
	}
	a.urgentSince = time.Time{}

	changed, err := a.Host.Repair(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, false // the turn is left for the pod that replaces this one, or to expire
	case errors.Is(err, errPostponed):
		a.Log.Say("repair", "Ended: "+err.Error())
	case err != nil:
		a.Log.Say("repair", "Ended in failure, which halts all repairs: "+err.Error())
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

// waitedLongEnough reports whether an urgent repair has gone without a turn for urgentPatience, or
// for half the time that the kubelet's certificate has left. Neither a halt nor a queue may cost a node.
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

// awaitTurn returns nil if it has got no turn by the given time.
func (a *Agent) awaitTurn(ctx context.Context, node string, until time.Time) (turn *coordinationv1.Lease) {
	// The deadline ends only the pauses. A request that it cut short might take a turn without our knowing.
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

// halt does not return, and so does not let the turn go, until the halt is on record.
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

// announce records the outcome of a repair. The check must be from after the repair, since the
// credential that an earlier one found may be the very one that had stopped working.
func (a *Agent) announce(ctx context.Context, check Check, outcome kube.Event) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	a.logFailure("publish", check.AsNode(func(clientset kubernetes.Interface) error {
		return outcome.Record(ctx, clientset, check.Node, check.ServerTime)
	}))
}
