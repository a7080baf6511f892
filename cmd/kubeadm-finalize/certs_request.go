package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/exchange"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
)

func newRequestCommand(a *app) *cobra.Command {
	var node nodeFlags
	var out string
	cmd := &cobra.Command{
		Use:   "request",
		Short: "Write a certificate signing request for this node's kubelet; the key stays on the node",
		Long: `Write a certificate signing request for this node's kubelet. The key stays on the node.

Use this when the cluster cannot sign the certificate, for example with an external CA. Have the
request signed by "certs sign" or by your own CA, then install the result with "run --certificate".`,
		Example: `  kubeadm-finalize certs request --out w1.csr

  # Once "certs sign" or your own CA has signed it
  kubeadm-finalize run --certificate w1.crt`,
		Args:    noArgs,
		PreRunE: requireFlags("out"),
		RunE: node.withNode(a, func(ctx context.Context, surveyor survey.Surveyor) error {
			facts, err := surveyor.Take(ctx)
			if err != nil {
				return err
			}
			request, err := exchange.Request(ctx, ledger.Ledger{Root: surveyor.Root}, facts)
			if err != nil {
				return err
			}
			if err := a.deliver(ctx, surveyor.Root, out, request); err != nil {
				return err
			}
			a.note("Requested a certificate for node %q; its key stays in %s", facts.Name, ledger.Exchange)
			a.note("Have your CA sign the request, or run this on a machine that has the CA key:  kubeadm-finalize certs sign --node-name %s CSR_FILE", facts.Name)
			a.note("Then, on this node:  kubeadm-finalize run --certificate CERT_FILE")
			return nil
		}),
	}
	node.addOffline(cmd.Flags(), "node-name", "kubelet-config", "kubelet-cert-dir", "kubelet-kubeconfig")
	cmd.Flags().StringVar(&out, "out", standardOutput, `The file to write the request to, or "-" for standard output`)
	return cmd
}
