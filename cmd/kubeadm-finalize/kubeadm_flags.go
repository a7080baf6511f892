package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"
)

// These are the phases of "kubeadm init" and "kubeadm upgrade", apart from kubelet-finalize.
var (
	kubeadmInitPhases = []string{
		"preflight", "certs", "kubeconfig", "etcd", "control-plane", "kubelet-start", "wait-control-plane", "upload-config",
		"upload-certs", "mark-control-plane", "bootstrap-token", "addon", "show-join-command",
	}
	kubeadmUpgradePhases = []string{"preflight", "control-plane", "upload-config", "kubelet-config", "bootstrap-token", "addon", "post-upgrade"}
)

// withoutKubeadmPhases removes from --skip-phases the phases that only kubeadm has, so that both programs
// can be given the same list. Any other unknown name stays, and the runner reports it.
func withoutKubeadmPhases(skipped, theirs []string, ours []kubeadm.Phase) []string {
	return slices.DeleteFunc(slices.Clone(skipped), func(name string) bool {
		parent, _, _ := strings.Cut(name, "/")
		return slices.Contains(theirs, parent) && !slices.ContainsFunc(ours, func(phase kubeadm.Phase) bool { return phase.Name == name })
	})
}

// addKubeadmUpgradeFlags accepts the flags of "kubeadm upgrade" that have no effect here.
func addKubeadmUpgradeFlags(flags *pflag.FlagSet) {
	const usage = "Accepted for compatibility with kubeadm"
	ignored := pflag.NewFlagSet("", pflag.ContinueOnError)
	ignored.BoolP("yes", "y", false, usage)
	ignored.BoolP("force", "f", false, usage)
	for _, name := range []string{"allow-experimental-upgrades", "allow-release-candidate-upgrades", "etcd-upgrade", "print-config"} {
		ignored.Bool(name, false, usage)
	}
	for _, name := range []string{"feature-gates", "ignore-preflight-errors", "kubeconfig", "patches"} {
		ignored.String(name, "", usage)
	}
	ignored.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(ignored)
}
