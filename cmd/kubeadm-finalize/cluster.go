package main

import (
	"context"
	"errors"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/status"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

func newClusterCommand(a *app) *cobra.Command {
	return newGroupCommand("cluster", "See and protect a whole cluster, from any workstation",
		newClusterStatusCommand(a), newClusterRepairCommand(a))
}

func newClusterStatusCommand(a *app) *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which nodes will drop out, when and why; changes nothing",
		Long: `Show every node, worst first, and why CSRs are not being answered. Changes nothing.

It needs nothing installed in the cluster, but a node without the agent is unknown.
Exits 2 if something needs action.`,
		Example: `  kubeadm-finalize cluster status

  # For a script
  kubeadm-finalize cluster status --context production -o json`,
	}
	flags.bind(a, cmd, func(ctx context.Context, client *cluster.Client) error {
		progress := newProgressLine(a.stderr, a.now)
		snapshot, err := status.Observe(ctx, client, progress.show)
		progress.erase()
		if err != nil {
			return err
		}
		verdict := snapshot.Status()
		if flags.output.name == formatJSON {
			err = report.JSON(a.stdout, verdict)
		} else {
			err = report.ClusterStatus(a.stdout, verdict)
		}
		switch {
		case err != nil && !errors.Is(err, syscall.EPIPE): // the worst come first, so "| head" is to be expected
			return err
		case verdict.NeedsAction:
			return exitCode(exitNeedsAction)
		}
		return nil
	})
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
			_ = report.ClusterRepair(a.stdout, result)
		}
		if err != nil && result.Changed {
			report.Error(a.stderr, err)
			return exitCode(exitUnproven)
		}
		return err
	})
	return cmd
}
