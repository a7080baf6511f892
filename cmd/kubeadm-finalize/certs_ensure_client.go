package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/clientcert"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

func newEnsureClientCommand(a *app) *cobra.Command {
	var node nodeFlags
	var output format
	order := clientcert.Order{Now: a.now}
	cmd := &cobra.Command{
		Use:   "ensure-client",
		Short: "Keep a valid client certificate in a file, signed by one of kubeadm's CAs",
		Long: `Keep a valid client certificate in a file, signed by one of kubeadm's CAs.

The file holds the certificate and its key. The command reuses the certificate until it is due for
renewal, so a script can run the command before each use. The CA's key must be on this machine.`,
		Example: "  kubeadm-finalize certs ensure-client --ca etcd-ca --common-name backup --out /var/lib/backup/etcd-client.pem",
		Args:    noArgs,
		PreRunE: requireFlags("ca", "common-name", "out"),
	}
	cmd.RunE = node.withNode(a, func(ctx context.Context, surveyor survey.Surveyor) error {
		if order.Path == standardOutput {
			return usageError(cmd, errors.New("--out must name a file, because the output contains a private key"))
		}
		order.Root, order.Path = surveyor.Root, surveyor.Root.Abs(order.Path)
		order.PKIDir, order.RenewBefore = surveyor.PKIDir(ctx), surveyor.RenewBefore
		result, err := clientcert.Ensure(ctx, order)
		if err != nil {
			return err
		}
		return a.printEnsured(output, order.Path, result)
	})
	flags := cmd.Flags()
	node.addOffline(flags, "cert-dir", "renew-before")
	output.addFlag(flags)
	flags.Lookup("renew-before").Usage = "Renew this long before expiry, such as 30d or 720h (default: at 70% of the lifetime)"
	flags.StringVar(&order.CA, "ca", "", "The CA that signs the certificate: "+pki.CANames()+" (required)")
	flags.StringVar(&order.Subject.CommonName, "common-name", "", "The client's name (required)")
	flags.StringArrayVar(&order.Subject.Organization, "organization", nil, "A group that the client is in; may be repeated")
	flags.StringVar(&order.Path, "out", "", "The file that holds the certificate and its key (required)")
	return cmd
}

func (a *app) printEnsured(output format, path string, result clientcert.Result) error {
	if result.Warning != "" {
		a.warn(result.Warning)
	}
	pair, issued := result.Pair, result.Issued != ""
	if output.name == formatJSON {
		return report.JSON(a.stdout, api.ClientCertificate{
			Header: api.NewHeader("ClientCertificate"), Path: path, Changed: issued, NotBefore: pair.NotBefore(), NotAfter: pair.NotAfter(),
		})
	}
	what := fmt.Sprintf("certificate in %q, which is valid until %s", path, pki.Moment(pair.NotAfter()))
	line := "Keeping the " + what
	if issued {
		line = fmt.Sprintf("Issued the %s, because %s", what, result.Issued)
	}
	api.Progress{Out: a.stdout}.Say("certs", line)
	return nil
}
