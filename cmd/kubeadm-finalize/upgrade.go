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
	// "apply" is no alias of "node", because its phases could not find out by which name it was called.
	apply := newUpgradeSubcommand(a, "apply", func(config kubeadmconfig.Config) kubeadmconfig.Upgrade { return config.UpgradeApply })
	apply.Short = `The same as "upgrade node", spelt as for kubeadm`
	node := newUpgradeSubcommand(a, "node", func(config kubeadmconfig.Config) kubeadmconfig.Upgrade { return config.UpgradeNode })
	return newGroupCommand("upgrade", `Do for the kubelet what "kubeadm upgrade" leaves out`, node, apply)
}

// upgradeSection picks the part of kubeadm's configuration that one command follows.
type upgradeSection func(kubeadmconfig.Config) kubeadmconfig.Upgrade

func newUpgradeSubcommand(a *app, name string, section upgradeSection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: `Repair and renew the kubelet's credential, after "kubeadm upgrade" and the kubelet's own upgrade`,
		Long: `Repair and renew the kubelet's credential, after "kubeadm upgrade" and the kubelet's own upgrade.

kubeadm renews every kubeconfig but the kubelet's. This does what "run" does, renews the kubelet's
certificate now, and warns if the upgrade has changed the rotation setting. The other flags of
"kubeadm upgrade" are accepted, and have no effect.`,
		Example: `  kubeadm-finalize upgrade node

  # The same, spelt as for kubeadm; the version and -y make no difference
  kubeadm-finalize upgrade apply v1.34.3 -y`,
	}
	flags := &repairFlags{kubeadmPhases: kubeadmUpgradePhases}
	flags.policy.Occasion = plan.AfterUpgrade
	// Before bindPhases, which hands the flags on to the phases.
	cmd.Flags().BoolVar(&flags.renewNow, renewalFlag, true, "Renew the kubelet's certificate now, even if it is not due")
	addKubeadmUpgradeFlags(cmd.Flags())
	bindPhases(a, cmd, flags, phases.Preflight(), phases.KubeletFinalize(), unlisted(phases.ControlPlane()))
	cmd.Args = versionOrNoArgs
	cmd.PersistentPreRun = func(called *cobra.Command, _ []string) {
		a.beforeCommand(called)
		followUpgradeConfiguration(a, called, flags, section)
	}
	return cmd
}

// versionOrNoArgs takes the argument of "kubeadm upgrade apply". It repeats no other, which may be a misplaced token.
func versionOrNoArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.Name() != "apply" {
		return noArgs(cmd, args)
	}
	if _, err := utilversion.ParseGeneric(args[0]); err != nil || len(args) > 1 {
		return usageError(cmd, errors.New(`"upgrade apply" takes at most one argument, a version such as v1.34.3`))
	}
	return nil
}

// followUpgradeConfiguration applies kubeadm's file, where no flag says otherwise. A file that cannot
// be read is left for the run to report, in the output format that was asked for.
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
