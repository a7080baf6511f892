package main

import (
	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

func newRollbackCommand(a *app) *cobra.Command {
	var flags changeFlags
	var list bool
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Restore the last backup, if the kubelet would start and authenticate from it now",
		Example: `  kubeadm-finalize rollback --list
  kubeadm-finalize rollback`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if list {
				return listBackups(a, flags.output)
			}
			return flags.do(cmd.Context(), a, repair.Rollback)
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().BoolVar(&list, "list", false, "List the backups, newest first, and change nothing")
	return cmd
}

func listBackups(a *app, output format) error {
	root, err := a.root()
	if err != nil {
		return err
	}
	backups, err := journal.Folder{Root: root}.Backups()
	if err != nil {
		return err
	}
	if output.name == formatJSON {
		return report.JSON(a.stdout, report.NewBackupList(backups))
	}
	return report.Backups(a.stdout, report.NewBackupList(backups))
}
