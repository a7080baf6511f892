package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/exchange"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const standardOutput = "-"

func newCertsCommand(a *app) *cobra.Command {
	group := newGroupCommand("certs", "List, renew, request and sign certificates",
		newCheckExpirationCommand(a),
		newRenewCommand(a),
		newAddSANCommand(a),
		newRequestCommand(a),
		newSignCommand(a),
		newEnsureClientCommand(a),
	)
	group.Example = `  # See when the certificates on this node expire
  kubeadm-finalize certs check-expiration

  # Renew the kubelet's client certificate now
  kubeadm-finalize certs renew`
	return group
}

// addOffline adds --config, --timeout and the named node flags to a command that makes no network call.
func (n *nodeFlags) addOffline(flags *pflag.FlagSet, names ...string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	n.add(all)
	for _, name := range append(names, "config", "timeout", "offline") {
		flags.AddFlag(all.Lookup(name))
	}
	flags.Lookup("offline").Hidden, n.neverOnline = true, true // still accepted, so that a script can pass it to every command
}

// requireFlags replaces cobra's check for required flags. Its error has a next step, and an empty value counts as
// missing.
func requireFlags(names ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if cmd.Flags().Lookup(name).Value.String() == "" {
				return usageError(cmd, fmt.Errorf("--%s is required", name))
			}
		}
		return nil
	}
}

// deliver writes a request or a certificate to the --out file, or to standard output.
func (a *app) deliver(ctx context.Context, root hostfs.Root, out string, content []byte) error {
	if out != standardOutput {
		return exchange.Save(ctx, root, root.Abs(out), content)
	}
	_, err := a.stdout.Write(content)
	return err
}

// note prints progress on standard error, because standard output may be carrying the request or the certificate.
func (a *app) note(format string, args ...any) {
	api.Progress{Out: a.stderr}.Say("certs", fmt.Sprintf(format, args...))
}

func (a *app) warn(text string) { fmt.Fprintf(a.stderr, "warning: %s\n", api.Line(text)) }
