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
		Short: "Offer tokens to the workers that need one, and delete those that are done with",
		Long: `Offer tokens to the workers that need one, and delete those that are done with.

The timer of each control-plane node does this every hour. With nothing to do, it writes nothing.`,
	}
	bindRecovery(a, sync, recovery.Sync)

	disable := &cobra.Command{Use: "disable", Short: "Delete all recovery tokens, and everything else that \"enable\" has made"}
	bindRecovery(a, disable, recovery.Disable)

	revoke := &cobra.Command{
		Use:     "revoke NODE...",
		Short:   "End the recovery tokens of these nodes",
		Example: "  kubeadm-finalize cluster recovery revoke worker-1",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, errors.New("name the Nodes whose tokens are to be revoked"))
			}
			return nodeNames(cmd, args)
		},
	}
	bindRecovery(a, revoke, func(ctx context.Context, client *cluster.Client, options recovery.Options) (api.ClusterRecovery, error) {
		return recovery.Revoke(ctx, client, withoutKind(revoke.Flags().Args()), options)
	})
	return newGroupCommand("recovery", "Let workers that were off past their certificate's expiry come back by themselves",
		newRecoveryEnableCommand(a), sync, revoke, disable)
}

func newRecoveryEnableCommand(a *app) *cobra.Command {
	var selector selectorFlag
	var lifetime days
	cmd := &cobra.Command{
		Use:   "enable",
		Short: "Give each worker a token that can get that one node's certificate",
		Long: `Give each worker a token that can get that one node's certificate, and nothing else.

It prints the risks that this adds; read them with --dry-run first. Run it again to change a setting.`,
		Example: `  kubeadm-finalize cluster recovery enable --dry-run
  kubeadm-finalize cluster recovery enable

  # Only some workers, which may be off for up to two years
  kubeadm-finalize cluster recovery enable -l node-restriction.kubernetes.io/seasonal --lifetime 820d`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("lifetime") && time.Duration(lifetime) < recovery.MinLifetime {
				return usageError(cmd, errors.New("--lifetime must be at least 1d"))
			}
			return nil
		},
	}
	cmd.Flags().VarP(&selector, "selector", "l", "A label selector for the workers that get a token (default: as it is, or else all)")
	cmd.Flags().Var(&lifetime, "lifetime", "How long a token lasts; a running node's is replaced after 90 days, or a quarter of that (default: as it is, or else 1825d)")
	bindRecovery(a, cmd, func(ctx context.Context, client *cluster.Client, options recovery.Options) (api.ClusterRecovery, error) {
		return recovery.Enable(ctx, client, recovery.Settings{Selector: selector.Selector, Lifetime: time.Duration(lifetime)}, options)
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
		// The exit code must tell what became of the cluster, not of the pipe.
		if flags.output.name == formatJSON {
			_ = report.JSON(a.stdout, result)
		} else {
			report.ClusterRecovery(api.Progress{Out: a.stdout}.Say, result)
		}
		return repair.Unfinished(err, result.Changed)
	})
}

// selectorFlag is kubectl's -l. Its Selector is nil unless it is given.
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
