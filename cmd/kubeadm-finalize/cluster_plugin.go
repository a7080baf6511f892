package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

const (
	pluginFile = "kubectl-finalize"
	pluginName = "kubectl finalize"
)

// actAsPlugin reshapes the commands if kubectl has found the program under a plugin's name.
// A plugin runs on a workstation, so the commands that work on this machine's kubelet are left out.
func actAsPlugin(root *cobra.Command, program string) {
	if filepath.Base(program) != pluginFile {
		return
	}
	for _, cmd := range append([]*cobra.Command{}, root.Commands()...) {
		if name := cmd.Name(); name != "cluster" && name != "version" {
			root.RemoveCommand(cmd)
		}
	}
	root.CompletionOptions.DisableDefaultCmd = true // kubectl's own completion does not load such scripts
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: pluginName}
	root.Long = "See which nodes will lose their kubelet's client certificate, when and why.\n\nTo examine or repair one node, run kubeadm-finalize on it."
	root.Example = "  kubeadm-finalize cluster status\n  kubeadm-finalize cluster repair --dry-run"
	root.PersistentFlags().Lookup("rootfs").Hidden = true
	visit(root, func(cmd *cobra.Command) {
		cmd.Example = strings.ReplaceAll(cmd.Example, "kubeadm-finalize ", pluginName+" ")
	})
}
