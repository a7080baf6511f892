package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

// syncTimeout fits in the service's ten minutes beside the run and the status. The next run goes on where this one stops.
const syncTimeout = 2 * time.Minute

// syncFromTimer is "cluster recovery sync" as a control-plane node's timer runs it. It has no bearing
// on the exit code, which tells what became of this node; "cluster status" shows what became of the tokens.
func syncFromTimer(ctx context.Context, options repair.Options, kubelet kube.Endpoint) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := syncAsAdmin(ctx, options, kubelet)
	if err != nil && !errors.Is(err, recovery.ErrBusy) && !errors.Is(err, recovery.ErrDisabled) {
		options.Say(report.RecoveryPhase, fmt.Sprintf(`WARNING: %v; see "kubeadm-finalize cluster recovery sync"`, err))
	}
}

func syncAsAdmin(ctx context.Context, options repair.Options, kubelet kube.Endpoint) error {
	root, now := options.Surveyor.Root, options.Surveyor.Now
	if !root.Exists(controlplane.AdminKubeconfig) {
		return nil // some administrators keep it off their nodes
	}
	admin := ondisk.ReadKubeconfig(root, controlplane.AdminKubeconfig)
	if admin.Err != nil {
		return admin.Err
	}
	admin.Endpoint.Variables = kubelet.Variables
	asker, err := kube.New(admin.Endpoint, admin.Identity(), now)
	if err != nil {
		return err
	}
	defer asker.Close()
	if enabled, err := recovery.Enabled(ctx, asker.API()); err != nil {
		return fmt.Errorf("whether recovery is enabled cannot be determined: %w", err)
	} else if !enabled {
		return nil
	}

	config, err := admin.Endpoint.Config(admin.Identity())
	if err != nil {
		return err
	}
	client, err := cluster.NewClient(config, now)
	if err != nil {
		return err
	}
	result, err := recovery.Sync(ctx, client, recovery.Options{DryRun: options.Policy.DryRun, NoWait: true})
	if len(result.Changes) > 0 {
		report.ClusterRecovery(options.Say, result)
	}
	return err
}
