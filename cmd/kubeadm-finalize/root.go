package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// app is what all commands share.
type app struct {
	process
	rootfs    string
	verbosity int
	tracing   sync.Mutex
	// These are the flags of the two commands that the systemd units run.
	runFlags    repairFlags
	statusFlags statusFlags
}

func newRootCommand(p process) *cobra.Command { return (&app{process: p}).newRootCommand() }

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubeadm-finalize",
		Short: "Repair and renew the certificates of a kubeadm cluster: the kubelet's, the control plane's and the CAs",
		Long: `Repair the kubelet's client certificate, and keep it working. kubeadm-finalize also renews the
control plane's certificates, lets workers rejoin after their certificate expired while they were off,
and extends or replaces the cluster's CAs.

Run it yourself, after "kubeadm init", "kubeadm join" or "kubeadm upgrade", or from the timer
that "install" sets up.

Exit codes:
  0  the node was seen working; with --offline or --rootfs, its files are in order
  1  the command failed or refused, or the node does not work; nothing was changed, or the change was undone
  2  "status" found something that needs action
  3  something was changed, but it could not be confirmed that the node works; run "status"

"status" itself exits 3 if it could not make one of its checks.`,
		Example: `  # After "kubeadm init" or "kubeadm join"
  kubeadm-finalize init phase kubelet-finalize all

  # After "kubeadm upgrade" and the kubelet's own upgrade
  kubeadm-finalize upgrade node

  # See what is wrong with this node, then run all phases, or only some
  kubeadm-finalize status
  kubeadm-finalize run
  kubeadm-finalize run --skip-phases=kubelet-finalize/rebootstrap`,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) { a.beforeCommand(cmd) },
		SilenceErrors:    true,
		SilenceUsage:     true,
	}
	root.SetArgs(a.args[1:])
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().StringVar(&a.rootfs, "rootfs", "", "Treat this directory as the node's root; every path and link is resolved inside it")
	a.addVerbosityFlags(root)

	asPlugin := filepath.Base(a.args[0]) == pluginFile
	if asPlugin {
		addPluginCommands(root, a)
	} else {
		addCommandGroup(root, "Main Commands:", newInitCommand(a), newUpgradeCommand(a), newRunCommand(a), newStatusCommand(a))
		addCommandGroup(root, "Node Commands:", newInstallCommand(a), newUninstallCommand(a), newRollbackCommand(a), newCertsCommand(a))
		addCommandGroup(root, "Cluster Commands:", newClusterCommand(a), newCACommand(a), newAgentCommand(a))
	}
	root.AddCommand(newVersionCommand(a))
	groupFlagsInHelp(root)
	visit(root, addMissingExample)
	if asPlugin {
		renameAsPlugin(root)
	}
	return root
}

// beforeCommand runs after the flags are parsed. A command that sets its own PersistentPreRun must call it.
func (a *app) beforeCommand(cmd *cobra.Command) {
	a.traceRequests(cmd)
	a.readPipedConfig(cmd)
}

// visit calls do for cmd and for every command below it.
func visit(cmd *cobra.Command, do func(*cobra.Command)) {
	do(cmd)
	for _, child := range cmd.Commands() {
		visit(child, do)
	}
}

// addMissingExample gives an example to a command that has none, such as the commands that kubeadm's runner creates for
// the phases. A group gets the example of its first subcommand.
func addMissingExample(cmd *cobra.Command) {
	if cmd.Name() == "phase" { // its first subcommand is preflight, which is rarely run by itself
		cmd.Example = "  " + cmd.CommandPath() + " kubelet-finalize all"
	}
	leaf := cmd
	for leaf.Example == "" && leaf.HasSubCommands() {
		leaf = leaf.Commands()[0]
	}
	cmd.Example = cmp.Or(leaf.Example, "  "+leaf.CommandPath())
}

func usageError(cmd *cobra.Command, err error) error {
	return remedy.With(err, fmt.Sprintf("to see the usage:  %s --help", cmd.CommandPath()))
}

// noArgs refuses any argument. The error does not quote the argument, which may be a misplaced token.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("%q takes no arguments", cmd.CommandPath()))
	}
	return nil
}

// newGroupCommand returns a command that only holds subcommands. Like kubeadm's groups, it fails if none is given.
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
