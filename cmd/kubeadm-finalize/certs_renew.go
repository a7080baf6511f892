package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

func newRenewCommand(a *app) *cobra.Command {
	const client = api.KubeletClient
	flags := &repairFlags{}
	ofControlPlane := append([]string{phases.AllCertificates}, controlplane.LeafNames...)
	cmd := &cobra.Command{
		Use:   "renew [NAME...]",
		Short: "Renew the kubelet's certificate, or a control-plane certificate, now",
		Long: `Renew a certificate now, even if it is not due for renewal. NAME is one of these:

  kubelet-client   The kubelet's client certificate. This is the default.
  kubelet-serving  The kubelet's serving certificate. Under serverTLSBootstrap, this creates a CSR and
                   waits until it is approved. Otherwise the kubelet creates a self-signed certificate.
  all              Every control-plane certificate, as in "kubeadm certs renew all".

NAME may also be one or more of kubeadm's names: admin.conf, apiserver, apiserver-etcd-client,
apiserver-kubelet-client, controller-manager.conf, etcd-healthcheck-client, etcd-peer, etcd-server,
front-proxy-client, scheduler.conf and super-admin.conf.

A control-plane node waits for its turn, and restarts the static pods that use the old certificates.`,
		Example: `  kubeadm-finalize certs renew

  # Replace the serving certificate, and restart the kubelet
  kubeadm-finalize certs renew kubelet-serving

  # Renew all of this node's control-plane certificates
  kubeadm-finalize certs renew all`,
		ValidArgs: append([]string{client, ondisk.ServingName}, ofControlPlane...),
		Args: func(cmd *cobra.Command, args []string) error {
			switch ofKubelet := slices.Contains(args, client) || slices.Contains(args, ondisk.ServingName); {
			case cobra.OnlyValidArgs(cmd, args) != nil:
				return usageError(cmd, errors.New("each argument must be one of these names: "+strings.Join(cmd.ValidArgs, ", ")))
			case ofKubelet && len(args) > 1:
				return usageError(cmd, errors.New(client+" and "+ondisk.ServingName+" each need a command of their own"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			list := []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize(), phases.ControlPlane()}
			switch {
			case len(args) > 0 && slices.Contains(ofControlPlane, args[0]):
				list, flags.renewControlPlane = []kubeadm.Phase{phases.Renew(args...)}, true
			case slices.Contains(args, ondisk.ServingName):
				list[1] = phases.KubeletServing()
			}
			flags.policy.Renewal = plan.Requested
			return flags.repair(cmd.Context(), a, list, kubeadm.RunnerOptions{})
		},
	}
	flags.add(cmd.Flags())
	unlistFlags(cmd, "unattended", "before-start")
	return cmd
}
