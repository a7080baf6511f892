package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/expiry"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	formatYAML = "yaml"
	formatWide = "wide"
)

func newCheckExpirationCommand(a *app) *cobra.Command {
	var flags nodeFlags
	var output format
	cmd := &cobra.Command{
		Use:   "check-expiration",
		Short: "Show when the certificates on this node expire, including the kubelet's",
		Long: `Show when the certificates on this node expire, including the kubelet's.

It prints the table of "kubeadm certs check-expiration", with rows added for the kubelet.
It works on any node, and does not need the API server.`,
		Example: `  kubeadm-finalize certs check-expiration

  # For an audit: also the algorithm, key size, serial number, fingerprint and names, and sa.key
  kubeadm-finalize certs check-expiration -o wide
  kubeadm-finalize certs check-expiration -o json`,
		Args: noArgs,
		RunE: flags.withNode(a, func(ctx context.Context, surveyor survey.Surveyor) error {
			table, err := expiry.Read(a.locateCertificates(ctx, surveyor))
			if err == nil {
				err = printExpiry(a.stdout, output, table)
			}
			faults := table.Errors()
			if err != nil || len(faults) == 0 {
				return err
			}
			next := "restore any damaged file; if the file is the kubelet's:  kubeadm-finalize run"
			if slices.ContainsFunc(faults, func(fault string) bool { return remedy.NeedsRoot(errors.New(fault)) }) {
				next = remedy.RunAsRoot
			}
			report.Error(a.stderr, remedy.With(errors.New("some certificates could not be read"), next), faults...)
			return exitCode(exitFailed)
		}),
	}
	flags.addOffline(cmd.Flags(), "cert-dir", "kubelet-config", "kubelet-cert-dir", "kubelet-kubeconfig")
	output.addFlag(cmd.Flags(), formatYAML, formatWide)
	cmd.Flags().String("kubeconfig", "", "Accepted for compatibility with kubeadm; this command does not contact the cluster")
	unlistFlags(cmd, "kubeconfig")
	return cmd
}

// locateCertificates finds the node's certificate directories. It never fails, because the table is needed most on a
// broken node.
func (a *app) locateCertificates(ctx context.Context, surveyor survey.Surveyor) expiry.Node {
	kubelet, err := surveyor.Kubelet(ctx)
	found := expiry.Node{Root: surveyor.Root, Now: a.now(), Kubelet: kubelet.Settings}
	switch {
	case err != nil:
		given := surveyor.Launch
		given.KubeletCertDir = cmp.Or(given.KubeletCertDir, surveyor.ConfiguredCertDir)
		found.Kubelet = found.AssumeKubelet(given)
		a.warn("assuming that the kubelet's files are in " + found.Kubelet.CertDir + " and " + found.Kubelet.Kubeconfig + ": " + err.Error())
	case kubelet.ManagedBy != "":
		a.warn("the kubelet's certificates are left out, because " + kubelet.ManagedBy + " manages them")
	}
	found.PKIDir = ondisk.PKIDir(surveyor.Root, found.Kubelet, surveyor.Node.PKIDir)
	return found
}

func printExpiry(out io.Writer, output format, table expiry.Table) error {
	switch output.name {
	case formatJSON:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ") // as kubeadm does
		return encoder.Encode(table)
	case formatYAML:
		return report.YAML(out, table)
	}
	return report.Expiry(out, table, output.name == formatWide)
}
