package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// app is what all commands share.
type app struct {
	process
	rootfs string
	// The flags of the two commands that the units run.
	runFlags    repairFlags
	statusFlags statusFlags
}

func newRootCommand(p process) *cobra.Command { return (&app{process: p}).newRootCommand() }

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubeadm-finalize",
		Short: "Keep the kubelet's client certificate working, and repair it when it is not",
		Long: `Keep the kubelet's client certificate working, and repair it when it is not.

Exit codes:
  0  healthy, repaired, nothing to do, or managed by something else
  1  failed or refused; the kubelet's files are as they were
  2  "status" found something that needs action
  3  changed, but not proven`,
		Example: `  # See what is wrong with this node, then repair it
  kubeadm-finalize status
  kubeadm-finalize run

  # Have it renew its certificates by itself from now on
  kubeadm-finalize install`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(a.args[1:])
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().StringVar(&a.rootfs, "rootfs", "", "Treat this directory as the node's root; no path or link leaves it")
	addVerbosityFlags(root)

	root.AddCommand(
		newStatusCommand(a),
		newRunCommand(a),
		newInstallCommand(a),
		newUninstallCommand(a),
		newInitCommand(a),
		newUpgradeCommand(a),
		newRollbackCommand(a),
		newCertsCommand(a),
		newCACommand(a),
		newClusterCommand(a),
		newAgentCommand(a),
		newVersionCommand(a),
	)
	asPlugin := filepath.Base(a.args[0]) == pluginFile
	if asPlugin {
		keepClusterCommands(root, a)
	}
	groupFlagsInHelp(root)
	visit(root, addMissingExample)
	if asPlugin {
		renameAsPlugin(root)
	}
	return root
}

// visit calls do for cmd and for every command below it.
func visit(cmd *cobra.Command, do func(*cobra.Command)) {
	do(cmd)
	for _, child := range cmd.Commands() {
		visit(child, do)
	}
}

// addMissingExample serves groups and the commands that kubeadm's runner makes for the phases.
func addMissingExample(cmd *cobra.Command) {
	leaf := cmd
	for leaf.Example == "" && leaf.HasSubCommands() {
		leaf = leaf.Commands()[0]
	}
	cmd.Example = cmp.Or(leaf.Example, "  "+leaf.CommandPath())
}

// addVerbosityFlags takes kubeadm's logging flags. They are not passed to klog, because at high
// levels client-go logs requests whole.
func addVerbosityFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.IntP("v", "v", 0, "Accepted for compatibility with kubeadm")
	flags.String("vmodule", "", "Accepted for compatibility with kubeadm")
	flags.Lookup("v").Hidden, flags.Lookup("vmodule").Hidden = true, true
	klog.SetLogger(logr.Discard())
}

func usageError(cmd *cobra.Command, err error) error {
	return remedy.With(err, fmt.Sprintf("see:  %s --help", cmd.CommandPath()))
}

// noArgs does not repeat the argument, which may be a misplaced token.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("%q takes no arguments", cmd.CommandPath()))
	}
	return nil
}

// newGroupCommand returns a command that only holds others, and fails without one, as kubeadm's do.
func newGroupCommand(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, RunE: requireSubcommand}
	group.AddCommand(commands...)
	return group
}

func requireSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath()))
	}
	_ = cmd.Help() // the error below matters more
	return errors.New("a subcommand is required")
}
