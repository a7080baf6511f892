package workflow

import (
	"context"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
)

// catchUp is repair.Run, with a second pass for a worker that has missed a part of a rotation. Such a worker can drop
// the old CA only once it has been seen to work with the new one.
func catchUp(ctx context.Context, options repair.Options) (repair.Outcome, error) {
	first, err := repair.Run(ctx, options)
	behind := slices.ContainsFunc(first.Findings, func(f api.Finding) bool { return f.Code == api.CAChangePending.Code })
	if err != nil || !behind || !first.Changed() || options.Policy.DryRun || first.Facts.Trust.Announced == nil {
		return first, err
	}
	options.Policy.Renewal = plan.WhenDue // the first pass has done what was requested
	second, err := repair.Run(ctx, options)
	return first.Then(second), repair.Unproven(err)
}

// scheduleNextLook makes a worker's timer run about every minute for as long as the cluster rotates a key, and once soon
// after a boot. A run that could not read the cluster's list of CAs changes nothing, because the API servers restart
// during a rotation.
func scheduleNextLook(ctx context.Context, options repair.Options, outcome repair.Outcome) {
	root, facts := options.Surveyor.Root, outcome.Facts
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var err error
	switch {
	case options.Policy.DryRun || options.Surveyor.Offline:
	case options.Policy.Trigger == plan.Timer && root.Exists(install.OptOutFile):
		err = install.RunHourly(ctx, root)
	case facts == nil || facts.Node == nil || !facts.FollowsCluster():
	case options.Policy.Trigger == plan.KubeletStart:
		err = install.RunAfterBoot(ctx, root)
	case facts.Trust.Announced.UnderWay():
		err = install.RunEveryMinute(ctx, root)
	case facts.Server.Reachable() && facts.Trust.Err == nil && options.Policy.Trigger == plan.Timer:
		err = install.RunHourly(ctx, root)
	}
	if err != nil && options.Say != nil {
		options.Say(kubelet.Phase, "WARNING: this node may need up to two hours to follow a change of the CA: "+err.Error())
	}
}
