package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

// initTimeout leaves time for the kubelet to get its first certificate, and for a load balancer to notice a new API
// server.
const initTimeout = 5 * time.Minute

// listedInitFlags are the flags that a new node needs. The other flags of "run" work too, but help leaves them out.
var listedInitFlags = []string{"cert-dir", configFlag, "dry-run", "output", "skip-phases", "timeout"}

func newInitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: `Do the work of kubeadm's kubelet-finalize phase, after "kubeadm init" or "kubeadm join"`,
		Long: `Do the work of kubeadm's kubelet-finalize phase. Run this command after "kubeadm init" or "kubeadm join".

It does not set up a cluster. It waits for the kubelet's first certificate and for the API server,
and exits 0 once it has seen the node working. It also accepts the flags of "run".`,
		Example: `  # Skip kubeadm's own phase, and run this one instead
  kubeadm init --skip-phases=kubelet-finalize
  kubeadm-finalize init phase kubelet-finalize all

  # Run all phases of kubeadm-finalize except one
  kubeadm-finalize init --skip-phases=kubelet-finalize/rebootstrap`,
	}
	flags := &repairFlags{kubeadmPhases: kubeadmInitPhases}
	flags.policy.Occasion = plan.AfterInit
	// The hidden preflight phase makes sure that the exit codes keep their meaning even if all other phases are
	// skipped.
	bindPhases(a, cmd, flags, unlisted(phases.Preflight()), phases.KubeletFinalize(), unlisted(phases.ControlPlane()))
	flags.timeout = initTimeout
	visit(cmd, func(each *cobra.Command) {
		if timeout := each.Flags().Lookup("timeout"); timeout != nil {
			timeout.DefValue = initTimeout.String()
		}
		each.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(listedInitFlags, flag.Name) })
	})
	return cmd
}
