package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

func newRecoveryCommand(a *app) *cobra.Command {
	sync := &cobra.Command{
		Use:   "sync",
		Short: "Create recovery tokens for the workers that need one, and delete tokens that are no longer needed",
		Long: `Create recovery tokens for the workers that need one, and delete tokens that are no longer needed.

The timer of each control-plane node does this every hour, and each worker fetches its token
when its own timer runs. If there is nothing to do, nothing is written.`,
	}
	bindRecovery(a, sync, recovery.Sync)

	disable := &cobra.Command{Use: "disable", Short: `Delete all recovery tokens, and everything else that "enable" has created`}
	bindRecovery(a, disable, recovery.Disable)

	revoke := &cobra.Command{
		Use:   "revoke NODE...",
		Short: "Revoke the recovery tokens of the named nodes",
		Example: `  kubeadm-finalize cluster recovery revoke worker-1

  # Also give that name no new token, even if its Node registers again
  kubeadm-finalize cluster recovery revoke --keep-out worker-1`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, errors.New("name the nodes whose tokens you want to revoke"))
			}
			return nodeNames(cmd, args)
		},
	}
	keepOut := revoke.Flags().Bool("keep-out", false, "Give these names no new token, even if their Nodes are deleted and register again")
	bindRecovery(a, revoke, func(ctx context.Context, client *cluster.Client, options recovery.Options) (api.ClusterRecovery, error) {
		return recovery.Revoke(ctx, client, withoutKind(revoke.Flags().Args()), *keepOut, options)
	})
	group := newGroupCommand("recovery", "Let workers rejoin by themselves if their certificate expired while they were off",
		newRecoveryEnableCommand(a), sync, revoke, disable)
	group.Example = `  # Read the risks, then give each worker a recovery token
  kubeadm-finalize cluster recovery enable --dry-run
  kubeadm-finalize cluster recovery enable

  # Revoke the token of a worker that is lost or retired
  kubeadm-finalize cluster recovery revoke worker-1`
	return group
}

func newRecoveryEnableCommand(a *app) *cobra.Command {
	var selector selectorFlag
	var lifetime days
	cmd := &cobra.Command{
		Use:   "enable",
		Short: "Give each worker a recovery token that can get only that worker's certificate",
		Long: `Give each worker a recovery token that can get only that worker's certificate.

The command prints the risks that the tokens add. Read them first, with --dry-run.
To change a setting, run the command again.`,
		Example: `  kubeadm-finalize cluster recovery enable --dry-run
  kubeadm-finalize cluster recovery enable

  # Only some workers, which may be off for up to two years.
  # Add 90 days, because a token may already be that old when its worker is switched off
  kubeadm-finalize cluster recovery enable -l node-restriction.kubernetes.io/seasonal --lifetime 820d`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("lifetime") && time.Duration(lifetime) < recovery.MinLifetime {
				return usageError(cmd, errors.New("--lifetime must be at least 1d"))
			}
			return nil
		},
	}
	cmd.Flags().VarP(&selector, "selector", "l", "A label selector for the workers that get a token (default: the current setting, or else all workers)")
	cmd.Flags().Var(&lifetime, "lifetime", "How long a token is valid; a running node gets a new token after 90 days or a quarter of the token's lifetime, whichever is shorter (default: the current setting, or else 1825d)")
	letIn := cmd.Flags().StringSlice("let-in", nil, `Give tokens again to these nodes, which "revoke --keep-out" has kept out`)
	bindRecovery(a, cmd, func(ctx context.Context, client *cluster.Client, options recovery.Options) (api.ClusterRecovery, error) {
		return recovery.Enable(ctx, client, recovery.Settings{Selector: selector.Selector, Lifetime: time.Duration(lifetime)}, options, withoutKind(*letIn)...)
	})
	return cmd
}

func bindRecovery(a *app, cmd *cobra.Command, do func(context.Context, *cluster.Client, recovery.Options) (api.ClusterRecovery, error)) {
	var flags clusterFlags
	var options recovery.Options
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "List what would be done, and change nothing")
	flags.bind(a, cmd, func(ctx context.Context, client *cluster.Client) error {
		result, err := do(ctx, client, options)
		result.Error = api.NewFailure(err)
		// The exit code reports the state of the cluster, not a failed write.
		if flags.output.name == formatJSON {
			_ = report.JSON(a.stdout, result)
		} else {
			report.ClusterRecovery(api.Progress{Out: a.stdout}.Say, result)
		}
		return repair.Unfinished(err, result.Changed)
	})
}

// selectorFlag is kubectl's -l. Selector is nil if the flag was not given.
type selectorFlag struct{ labels.Selector }

func (s *selectorFlag) String() string {
	if s.Selector == nil {
		return ""
	}
	return s.Selector.String()
}

func (s *selectorFlag) Type() string { return "selector" }

func (s *selectorFlag) Set(text string) (err error) {
	if s.Selector, err = labels.Parse(text); err != nil {
		return fmt.Errorf("use a label selector such as pool=gpu: %w", err)
	}
	return nil
}
