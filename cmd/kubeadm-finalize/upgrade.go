package main

import (
	"errors"

	"github.com/spf13/cobra"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

const renewalFlag = "certificate-renewal"

func newUpgradeCommand(a *app) *cobra.Command {
	// "apply" is a separate command and not an alias of "node", because a phase subcommand cannot tell by which alias
	// its parent was called.
	apply := newUpgradeSubcommand(a, "apply", func(config kubeadmconfig.Config) kubeadmconfig.Upgrade { return config.UpgradeApply })
	apply.Short = `The same as "upgrade node", but accepts the arguments of "kubeadm upgrade apply"`
	node := newUpgradeSubcommand(a, "node", func(config kubeadmconfig.Config) kubeadmconfig.Upgrade { return config.UpgradeNode })
	group := newGroupCommand("upgrade", `Renew the kubelet's client certificate, which "kubeadm upgrade" does not do`, node, apply)
	group.Example = `  # On each node, after "kubeadm upgrade" and the kubelet's own upgrade
  kubeadm-finalize upgrade node`
	return group
}

// upgradeSection picks the part of kubeadm's configuration that one command follows.
type upgradeSection func(kubeadmconfig.Config) kubeadmconfig.Upgrade

func newUpgradeSubcommand(a *app, name string, section upgradeSection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: `Repair and renew the kubelet's client certificate, after "kubeadm upgrade" and the kubelet's own upgrade`,
		Long: `Repair and renew the kubelet's client certificate, after "kubeadm upgrade" and the kubelet's own upgrade.

kubeadm renews every kubeconfig except the kubelet's. This command does what "run" does, and also renews
the kubelet's certificate now. It warns if the upgrade has changed the kubelet's rotation setting.
The other flags of "kubeadm upgrade" are accepted, and have no effect.`,
		Example: `  kubeadm-finalize upgrade node

  # The same, written as for kubeadm; the version and -y make no difference
  kubeadm-finalize upgrade apply v1.34.3 -y`,
	}
	flags := &repairFlags{kubeadmPhases: kubeadmUpgradePhases}
	flags.policy.Occasion = plan.AfterUpgrade
	// These flags must be added before bindPhases, which copies the flags to the phases.
	cmd.Flags().BoolVar(&flags.renewNow, renewalFlag, true, "Renew the kubelet's certificate now, even if it is not due for renewal")
	addKubeadmUpgradeFlags(cmd.Flags())
	bindPhases(a, cmd, flags, phases.Preflight(), phases.KubeletFinalize(), unlisted(phases.ControlPlane()))
	cmd.Args = versionOrNoArgs
	cmd.PersistentPreRun = func(called *cobra.Command, _ []string) {
		a.beforeCommand(called)
		followUpgradeConfiguration(a, called, flags, section)
	}
	return cmd
}

// versionOrNoArgs accepts the version argument of "kubeadm upgrade apply". The error does not quote a bad argument,
// which may be a misplaced token.
func versionOrNoArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.Name() != "apply" {
		return noArgs(cmd, args)
	}
	if _, err := utilversion.ParseGeneric(args[0]); err != nil || len(args) > 1 {
		return usageError(cmd, errors.New(`"upgrade apply" takes at most one argument, a version such as v1.34.3`))
	}
	return nil
}

// followUpgradeConfiguration applies the settings in kubeadm's --config file that no flag overrides. If the file cannot
// be read, the run reports that later, in the requested output format.
func followUpgradeConfiguration(a *app, called *cobra.Command, flags *repairFlags, section upgradeSection) {
	root, err := a.root()
	if err != nil || flags.kubeadmConfig.path == "" {
		return
	}
	config, _ := flags.kubeadmConfig.read(root)
	upgrade := section(config)
	if !called.Flags().Changed(renewalFlag) {
		flags.renewNow = !upgrade.SkipRenewal
	}
	if !called.Flags().Changed("dry-run") {
		flags.policy.DryRun = upgrade.DryRun
	}
}
