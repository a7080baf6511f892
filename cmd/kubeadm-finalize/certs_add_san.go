package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

// maxNewNames keeps the certificate far below the size that TLS clients accept.
const maxNewNames = 100

func newAddSANCommand(a *app) *cobra.Command {
	var flags changeFlags
	cmd := &cobra.Command{
		Use:   "add-san NAME...",
		Short: "Add DNS names or IP addresses to the API server's certificate",
		Long: `Add DNS names or IP addresses to the API server's certificate. Use this when a client fails with
"x509: certificate is valid for ..., not ...".

Run the command on one control-plane node. It signs apiserver.crt again, checks that the API server
serves it, and records the names in the ConfigMap kubeadm-config. The other control-plane nodes then
add the names when their timer runs. No name is ever removed.`,
		Example: `  kubeadm-finalize certs add-san api.example.com

  # Several names at once
  kubeadm-finalize certs add-san api.example.com 192.0.2.10 2001:db8::10`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > maxNewNames {
				return usageError(cmd, fmt.Errorf("give between 1 and %d DNS names or IP addresses", maxNewNames))
			}
			// The error does not quote the argument, which may be a misplaced token.
			for i, arg := range args {
				if connection.NormalName(arg) == "" || api.HoldsSecret(arg) {
					return usageError(cmd, fmt.Errorf("argument %d %w", i+1, errNotAName))
				}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("timeout") {
				flags.timeout = controlPlaneTimeout
			}
			return flags.do(cmd.Context(), a, func(ctx context.Context, options repair.Options) (repair.Outcome, error) {
				for _, arg := range args {
					options.Surveyor.NewNames = append(options.Surveyor.NewNames, connection.NormalName(arg))
				}
				options.Phases, options.Label = []kubeadm.Phase{phases.AddNames()}, phases.AddNames().Name
				return workflow.Repair(ctx, ctx, options)
			})
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

var errNotAName = errors.New("is neither a DNS name nor an IP address; give each name as its own argument, without https:// or a port")
