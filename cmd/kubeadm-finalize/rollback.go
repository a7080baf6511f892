package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

func newRollbackCommand(a *app) *cobra.Command {
	var flags changeFlags
	var list bool
	number := repair.NewestBackup
	cmd := &cobra.Command{
		Use:   "rollback [NUMBER]",
		Short: "Restore the files from a backup, unless the kubelet would not work with the restored files",
		Long: `Restore the files from a backup, unless the kubelet would not work with the restored files.

A run backs up the files that it changes. Without a number, this command restores the newest backup.
It then restarts the services that read the restored files.`,
		Example: `  # Restore the newest backup
  kubeadm-finalize rollback

  # List the backups with their numbers, then restore one of them
  kubeadm-finalize rollback --list
  kubeadm-finalize rollback 3`,
		// The error does not quote a bad argument, which may be a misplaced token.
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return nil
			}
			if list {
				return usageError(cmd, errors.New("--list shows all backups, and takes no number"))
			}
			if number, err = strconv.Atoi(args[0]); err != nil || number < 1 || len(args) > 1 {
				return usageError(cmd, errors.New(`"rollback" takes at most one argument, the number of a backup from "rollback --list"`))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if list {
				return listBackups(a, flags.output)
			}
			return flags.do(cmd.Context(), a, func(ctx context.Context, options repair.Options) (repair.Outcome, error) {
				return workflow.Rollback(ctx, options, number)
			})
		},
	}
	flags.add(cmd.Flags())
	unlistFlags(cmd, "renew-before")
	cmd.Flags().BoolVar(&list, "list", false, "List the backups with their numbers, newest first, and change nothing")
	return cmd
}

func listBackups(a *app, output format) error {
	root, err := a.root()
	if err != nil {
		return err
	}
	backups, err := ledger.Ledger{Root: root}.Backups()
	if err != nil {
		return err
	}
	if output.name == formatJSON {
		return report.JSON(a.stdout, report.NewBackupList(backups))
	}
	return report.Backups(a.stdout, report.NewBackupList(backups))
}
