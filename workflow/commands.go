package workflow

import (
	"context"
	"slices"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

// The functions in this file are for the commands of kubeadm-finalize itself. Their options are internal types,
// which may change in any release. Other programs use Run.

// Repair runs the selected phases. If the timer has started the run on a control-plane node, Repair then updates the
// workers' recovery tokens. ctx limits the phases. The update has a separate timeout, and only parent cancels it.
func Repair(ctx, parent context.Context, options repair.Options) (repair.Outcome, error) {
	options.Observe = kubelet.Observe
	options.Surveyor.Connections = selects(options, phases.ControlPlane().Name)
	outcome, err := catchUp(ctx, options)
	scheduleNextLook(parent, options, outcome)

	selected := selects(options, phases.RecoveryToken().Name) && options.Selection.FilterPhases == nil
	onControlPlane := outcome.Facts != nil && outcome.Facts.Node != nil && outcome.Facts.Node.ControlPlane
	if selected && onControlPlane && options.Policy.Trigger == plan.Timer && !options.Surveyor.Offline && parent.Err() == nil {
		err = syncFromTimer(parent, options, outcome, err)
	}
	return outcome, err
}

// selects reports whether the run includes a top-level phase.
func selects(options repair.Options, name string) bool {
	only := options.Selection.FilterPhases
	return slices.ContainsFunc(options.Phases, func(phase kubeadm.Phase) bool { return phase.Name == name }) &&
		(only == nil || slices.Contains(only, name)) && !slices.Contains(options.Selection.SkipPhases, name)
}

// Rollback restores the backup with the given number.
func Rollback(ctx context.Context, options repair.Options, number int) (repair.Outcome, error) {
	options.Phases, options.Label = []kubeadm.Phase{phases.Services()}, "rollback"
	return repair.Rollback(ctx, options, number)
}

// ForCA returns the options with which the "ca" commands run their phase, and reach the real cluster.
func ForCA(options repair.Options) ca.Options {
	options.Observe, options.Label = kubelet.Observe, ca.Phase
	return ca.Options{Options: options, Phase: phases.CA, Connect: ca.Connect, Recovery: recoveryOf{options}}
}
