package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Repair the kubelet's client certificate and check that it works; a healthy node is not changed",
		Long: `Repair the kubelet's client certificate and check that it works. A healthy node is not changed.

The command gets a new certificate if the node needs one, backs up the files that it changes, and
restarts the kubelet if necessary. To see what is wrong first, use "status" or --dry-run.`,
		Example: `  kubeadm-finalize run

  # See what it would do
  kubeadm-finalize run --dry-run

  # A worker whose certificate has expired, with a token from "kubeadm token create --ttl 10m"
  kubeadm-finalize run --token-file -

  # A control-plane node; without this flag the control-plane phase is skipped
  kubeadm-finalize run --renew-control-plane`,
	}
	bindPhases(a, cmd, &a.runFlags, runPhases()...)
	return cmd
}

func runPhases() []kubeadm.Phase {
	return []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize(), phases.RecoveryToken(), phases.ControlPlane()}
}

var (
	newCertificateFlags = []string{"token", "token-file", "certificate"}
	newClusterFlags     = []string{"set-server", "set-ca"}

	// flagsWithoutEffect lists, for each phase, the flags of its command that do not affect that phase.
	flagsWithoutEffect = map[string][]string{
		"preflight":                   slices.Concat(newCertificateFlags, newClusterFlags, []string{"renew-before", renewalFlag, controlPlaneFlag, "unattended", "before-start"}),
		"remove-expired-cert":         slices.Concat(newCertificateFlags, newClusterFlags, []string{"renew-before", renewalFlag}),
		"rebootstrap":                 {"renew-before", renewalFlag},
		"enable-client-cert-rotation": {"certificate", "renew-before"},
		"embed-client-cert":           {"certificate"},
		"trust":                       {"certificate", "renew-before", renewalFlag},
		"recovery-token":              slices.Concat(newCertificateFlags, newClusterFlags, []string{"renew-before", "before-start"}),
		"control-plane":               slices.Concat(newCertificateFlags, newClusterFlags, []string{controlPlaneFlag}),
	}
)

// bindPhases makes cmd run the phases, and gives it kubeadm's "phase" subcommands and --skip-phases.
func bindPhases(a *app, cmd *cobra.Command, flags *repairFlags, list ...kubeadm.Phase) {
	cmd.Args = noArgs
	flags.add(cmd.Flags())
	inherited := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	inherited.AddFlagSet(cmd.Flags())
	// This runner only creates the commands and their help. It never runs a phase, because a phase only adds to a plan
	// and writes nothing.
	runner := &kubeadm.Runner{Phases: list}
	runner.BindToCommand(cmd)

	visit(cmd, func(each *cobra.Command) {
		if each != cmd && each.HasSubCommands() {
			each.Args, each.RunE = nil, requireSubcommand
			return
		}
		if each != cmd {
			// The runner has shared the parent's flags. Each phase needs copies, so that it can leave some out of its help.
			each.ResetFlags()
			inherited.VisitAll(func(flag *pflag.Flag) { each.Flags().AddFlag(new(*flag)) })
			unlistFlags(each, flagsWithoutEffect[each.Name()]...)
		}
		each.RunE = func(each *cobra.Command, _ []string) error {
			selection := runner.Options
			flags.flags = each.Flags()
			selection.SkipPhases = withoutKubeadmPhases(selection.SkipPhases, flags.kubeadmPhases, list)
			// Translate the command line to the runner's name for the phase: "run phase kubelet-finalize all" selects
			// "kubelet-finalize".
			if path, isPhase := strings.CutPrefix(each.CommandPath(), cmd.CommandPath()+" phase "); isPhase {
				selection.FilterPhases = []string{strings.ReplaceAll(strings.TrimSuffix(path, " all"), " ", "/")}
				flags.policy.NamedPhase = selection.FilterPhases[0]
			}
			return flags.repair(each.Context(), a, list, selection)
		}
	})
}

// unlisted hides a phase from help, for a command in which kubeadm has a different phase of the same name. The phase
// still runs when it is selected.
func unlisted(phase kubeadm.Phase) kubeadm.Phase {
	phase.Hidden = true
	return phase
}
