package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/apiservers"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/status"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

func newClusterCommand(a *app) *cobra.Command {
	group := newGroupCommand("cluster", "Check and protect a whole cluster, from any workstation",
		newClusterStatusCommand(a), newClusterRepairCommand(a), newRecoveryCommand(a))
	group.Example = `  # See which nodes need attention
  kubeadm-finalize cluster status

  # Check the ClusterRoleBindings that kubelets need for renewal
  kubeadm-finalize cluster repair --dry-run`
	return group
}

func newClusterStatusCommand(a *app) *cobra.Command {
	const formatName = "name"
	var flags clusterFlags
	var selector selectorFlag
	var within days
	cmd := &cobra.Command{
		Use:   "status [NODE...]",
		Args:  nodeNames,
		Short: "Show which nodes will drop out of the cluster, when and why; changes nothing",
		Long: `Show every node, worst first, and explain why CSRs are not approved or signed. Changes nothing.

The last line says until when the cluster is safe, and how many nodes are protected. That needs a report
from each node, which the timer of "kubeadm-finalize install" writes. Without reports, the command finds
problems, but cannot confirm that a node is healthy.
Exits 2 if something needs action.`,
		Example: `  kubeadm-finalize cluster status

  # For a script
  kubeadm-finalize cluster status --context production -o json

  # List the nodes in the pool "lab" that you must switch on within 30 days
  kubeadm-finalize cluster status -l pool=lab --expiring-within 30d -o name`,
	}
	cmd.Flags().VarP(&selector, "selector", "l", "Show only the nodes that match this label selector")
	cmd.Flags().Var(&within, "expiring-within", "Show only the nodes, running or not, that cannot stay powered off for this long from now, such as 30d; nodes whose expiry is unknown are also shown")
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
			report.Findings(a.stderr, verdict.Findings) // a finding may say that the list is incomplete
			err = report.NodeNames(a.stdout, verdict)
		case formatPrometheus:
			err = metrics.Cluster(a.stdout, verdict)
		default:
			err = report.ClusterStatus(a.stdout, verdict)
		}
		switch {
		case err != nil && !errors.Is(err, syscall.EPIPE): // the worst nodes come first, so people pipe this to "head"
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
		Short: "Restore kubeadm's bindings and cluster-info; approves no CSR",
		Long: `Restore kubeadm's ClusterRoleBindings for bootstrap, rotation and admin.conf, where their permission
is missing. Then make the controller manager look again at the kubelets' Pending client CSRs, and
restore the ConfigMap cluster-info if no node could join with it.

The command grants no more than "kubeadm init" does, and approves no CSR.`,
		Example: `  kubeadm-finalize cluster repair --dry-run
  kubeadm-finalize cluster repair`,
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "List what would be done, and change nothing")
	cmd.Flags().BoolVar(&options.RotationOnly, "rotation-only", false, "Restore only the binding for rotation; use this if you approve new nodes manually, or have revoked admin.conf")
	flags.bind(a, cmd, func(ctx context.Context, client *cluster.Client) error {
		result, err := rbac.Repair(ctx, client, options)
		if err == nil && !options.RotationOnly {
			err = apiservers.RepairClusterInfo(ctx, client, &result)
		}
		result.Error = api.NewFailure(err)
		// The exit code reports the state of the cluster, not a failed write.
		if flags.output.name == formatJSON {
			_ = report.JSON(a.stdout, result)
		} else {
			report.ClusterRepair(api.Progress{Out: a.stdout}.Say, result)
		}
		return repair.Unfinished(err, result.Changed)
	})
	return cmd
}
