package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/status"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

func newClusterCommand(a *app) *cobra.Command {
	return newGroupCommand("cluster", "See and protect a whole cluster, from any workstation",
		newClusterStatusCommand(a), newClusterRepairCommand(a), newRecoveryCommand(a))
}

func newClusterStatusCommand(a *app) *cobra.Command {
	const formatName = "name"
	var flags clusterFlags
	var selector selectorFlag
	var within days
	cmd := &cobra.Command{
		Use:   "status [NODE...]",
		Args:  nodeNames,
		Short: "Show which nodes will drop out, when and why; changes nothing",
		Long: `Show every node, worst first, and why CSRs are not being answered. Changes nothing.

It needs nothing installed in the cluster, but a node without the agent is unknown.
Exits 2 if something needs action.`,
		Example: `  kubeadm-finalize cluster status

  # For a script
  kubeadm-finalize cluster status --context production -o json

  # The machines of a pool that must be switched on this month
  kubeadm-finalize cluster status -l pool=lab --expiring-within 30d -o name`,
	}
	cmd.Flags().VarP(&selector, "selector", "l", "Show only the nodes that this label selector picks")
	cmd.Flags().Var(&within, "expiring-within", "Leave out the nodes that are known to be able to stay off for longer than this, such as 30d")
	flags.bind(a, cmd, func(ctx context.Context, client *cluster.Client) error {
		progress := newProgressLine(a.stderr, a.now)
		snapshot, err := status.Observe(ctx, client, progress.show)
		progress.erase()
		if err != nil {
			return err
		}
		filter := status.Filter{Names: withoutKind(cmd.Flags().Args()), Selector: selector.Selector, ExpiringWithin: time.Duration(within)}
		if err := snapshot.Check(filter); err != nil {
			return err
		}
		verdict := snapshot.Status(filter)
		switch flags.output.name {
		case formatJSON:
			err = report.JSON(a.stdout, verdict)
		case formatName:
			report.Findings(a.stderr, verdict.Findings) // they may say that the list is incomplete
			err = report.NodeNames(a.stdout, verdict)
		case formatPrometheus:
			err = metrics.Cluster(a.stdout, verdict)
		default:
			err = report.ClusterStatus(a.stdout, verdict)
		}
		switch {
		case err != nil && !errors.Is(err, syscall.EPIPE): // the worst come first, so "| head" is to be expected
			return err
		case verdict.NeedsAction:
			return exitCode(exitNeedsAction)
		}
		return nil
	}, formatName, formatPrometheus)
	return cmd
}

func newClusterRepairCommand(a *app) *cobra.Command {
	var flags clusterFlags
	var options rbac.RepairOptions
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Restore kubeadm's bindings for bootstrap and rotation; approves no CSR",
		Long: `Restore those of kubeadm's ClusterRoleBindings for bootstrap and rotation whose grant is missing,
and prompt the controller manager to look again at the kubelets' Pending client CSRs.

It grants nothing beyond what "kubeadm init" does, and approves no CSR.`,
		Example: `  kubeadm-finalize cluster repair --dry-run
  kubeadm-finalize cluster repair`,
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "List what would be done, and change nothing")
	cmd.Flags().BoolVar(&options.RotationOnly, "rotation-only", false, "Leave the bindings for bootstrap tokens alone, if new nodes are approved by hand")
	flags.bind(a, cmd, func(ctx context.Context, client *cluster.Client) error {
		result, err := rbac.Repair(ctx, client, options)
		result.Error = api.NewFailure(err)
		// The exit code must tell what became of the cluster, not of the pipe.
		if flags.output.name == formatJSON {
			_ = report.JSON(a.stdout, result)
		} else {
			report.ClusterRepair(api.Progress{Out: a.stdout}.Say, result)
		}
		return repair.Unfinished(err, result.Changed)
	})
	return cmd
}
