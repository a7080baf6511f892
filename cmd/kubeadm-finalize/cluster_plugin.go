package main

import (
	"strings"

	"github.com/spf13/cobra"
)

const (
	pluginFile = "kubectl-finalize"
	pluginName = "kubectl finalize"
)

// addPluginCommands adds the commands that the program has when kubectl runs it as a plugin. A plugin runs on a
// workstation, so the commands for this machine's kubelet are left out, and "status" means "cluster status".
func addPluginCommands(root *cobra.Command, a *app) {
	status := newClusterStatusCommand(a)
	status.Example = strings.ReplaceAll(status.Example, " cluster status", " status")
	root.AddCommand(status, newClusterCommand(a))
	root.CompletionOptions.DisableDefaultCmd = true // kubectl asks scripts/release/kubectl_complete-finalize instead
}

// renameAsPlugin rewrites the help to show the commands as a user of the plugin types them.
func renameAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: pluginName}
	root.Long = "See which nodes will lose their kubelet's client certificate, when and why.\n\nTo examine or repair one node, run kubeadm-finalize on it."
	root.Example = "  kubeadm-finalize status\n  kubeadm-finalize cluster repair --dry-run"
	root.PersistentFlags().Lookup("rootfs").Hidden = true
	visit(root, func(cmd *cobra.Command) {
		cmd.Example = strings.ReplaceAll(cmd.Example, "kubeadm-finalize ", pluginName+" ")
	})
}
