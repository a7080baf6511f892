package main

import (
	"strings"

	"github.com/spf13/cobra"
)

const (
	pluginFile = "kubectl-finalize"
	pluginName = "kubectl finalize"
)

// addPluginCommands is for when kubectl has found the program under a plugin's name. A plugin runs on a
// workstation, so the commands that work on this machine's kubelet are left out, and "status" is the cluster's.
func addPluginCommands(root *cobra.Command, a *app) {
	status := newClusterStatusCommand(a)
	status.Example = strings.ReplaceAll(status.Example, " cluster status", " status")
	root.AddCommand(status, newClusterCommand(a))
	root.CompletionOptions.DisableDefaultCmd = true // kubectl asks scripts/release/kubectl_complete-finalize instead
}

// renameAsPlugin has the help say what a user of the plugin types.
func renameAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: pluginName}
	root.Long = "See which nodes will lose their kubelet's client certificate, when and why.\n\nTo examine or repair one node, run kubeadm-finalize on it."
	root.Example = "  kubeadm-finalize status\n  kubeadm-finalize cluster repair --dry-run"
	root.PersistentFlags().Lookup("rootfs").Hidden = true
	visit(root, func(cmd *cobra.Command) {
		cmd.Example = strings.ReplaceAll(cmd.Example, "kubeadm-finalize ", pluginName+" ")
	})
}
