package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Repair the kubelet's credential and prove it; a healthy node is not touched",
		Example: `  kubeadm-finalize run

  # See what it would do
  kubeadm-finalize run --dry-run

  # An expired worker, with a token from "kubeadm token create --ttl 10m"
  kubeadm-finalize run --token-file -`,
	}
	bindPhases(a, cmd, &repairFlags{}, phases.Preflight(), phases.KubeletFinalize())
	return cmd
}

// bindPhases makes cmd run the phases, and gives it kubeadm's "phase" subcommands and --skip-phases.
func bindPhases(a *app, cmd *cobra.Command, flags *repairFlags, list ...kubeadm.Phase) {
	runner := &kubeadm.Runner{Phases: list}
	cmd.Args = noArgs
	cmd.RunE = func(*cobra.Command, []string) error { return runner.Run(nil) }
	flags.add(cmd.Flags())
	inherited := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	inherited.AddFlagSet(cmd.Flags())
	runner.BindToCommand(cmd)

	// The runner's commands only plan. Each needs the repair around it, or nothing would be committed.
	visit(cmd, func(each *cobra.Command) {
		if each != cmd && each.HasSubCommands() {
			each.Args, each.RunE = nil, requireSubcommand
			return
		}
		each.Flags().AddFlagSet(inherited)
		runPhases := each.RunE
		each.RunE = func(each *cobra.Command, args []string) error {
			return flags.repair(each.Context(), a, repair.With(runner, func() error { return runPhases(each, args) }))
		}
	})
}
