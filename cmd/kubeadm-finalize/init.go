package main

import (
	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

func newInitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Stand in for kubeadm's kubelet-finalize phase, after \"kubeadm init\" or \"kubeadm join\"",
		Example: `  kubeadm init --skip-phases=kubelet-finalize
  kubeadm-finalize init phase kubelet-finalize all`,
	}
	flags := &repairFlags{}
	flags.policy.Occasion = plan.AfterInit
	bindPhases(a, cmd, flags, phases.KubeletFinalize(), unlisted(phases.ControlPlane()))
	// By itself "init" would read as setting up a cluster, which is kubeadm's job.
	cmd.Args, cmd.RunE = nil, requireSubcommand
	return cmd
}
