package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

func newRenewCommand(a *app) *cobra.Command {
	const client = "kubelet-client"
	flags := &repairFlags{}
	flags.policy.Renewal = plan.Requested
	cmd := &cobra.Command{
		Use:   "renew [" + client + " | " + ondisk.ServingName + "]",
		Short: "Renew the kubelet's client certificate or its serving certificate now",
		Long: `Renew the kubelet's client certificate now, even if it is not due for renewal.

With kubelet-serving, replace the kubelet's serving certificate instead. Under serverTLSBootstrap,
this creates a CSR and waits until an approver or an administrator has approved it. Otherwise it
makes the kubelet create a new self-signed certificate and key.

To renew the control plane's certificates, use "run --renew-control-plane".`,
		Example: `  kubeadm-finalize certs renew

  # Replace the serving certificate, and restart the kubelet
  kubeadm-finalize certs renew kubelet-serving`,
		ValidArgs: []string{client, ondisk.ServingName},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return usageError(cmd, errors.New("the argument must be "+client+" or "+ondisk.ServingName+"; to renew the control plane's certificates, use run --renew-control-plane"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			phase := phases.KubeletFinalize()
			if slices.Contains(args, ondisk.ServingName) {
				phase = phases.KubeletServing()
			}
			return flags.repair(cmd.Context(), a, []kubeadm.Phase{phases.Preflight(), phase, phases.ControlPlane()}, kubeadm.RunnerOptions{})
		},
	}
	flags.add(cmd.Flags())
	unlistFlags(cmd, "unattended", "before-start")
	return cmd
}
