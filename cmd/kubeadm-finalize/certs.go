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
	return newGroupCommand("certs", "List, renew, request and sign certificates",
		newCheckExpirationCommand(a),
		newRenewCommand(a),
		newRequestCommand(a),
		newSignCommand(a),
		newEnsureClientCommand(a),
	)
}

// addOffline offers --config, --timeout and the named ones of the node's flags, for a command that makes no network call.
func (n *nodeFlags) addOffline(flags *pflag.FlagSet, names ...string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	n.add(all)
	for _, name := range append(names, "config", "timeout", "offline") {
		flags.AddFlag(all.Lookup(name))
	}
	flags.Lookup("offline").Hidden, n.neverOnline = true, true // it is accepted, so that a script can pass it to every command
}

// requireFlags is cobra's check for required flags, with a remedy, and with an empty value counted as none.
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

// deliver writes a request or a certificate where --out says.
func (a *app) deliver(ctx context.Context, root hostfs.Root, out string, content []byte) error {
	if out != standardOutput {
		return exchange.Save(ctx, root, root.Abs(out), content)
	}
	_, err := a.stdout.Write(content)
	return err
}

// note prints progress on standard error, since standard output may be a file that is carried away.
func (a *app) note(format string, args ...any) {
	api.Progress{Out: a.stderr}.Say("certs", fmt.Sprintf(format, args...))
}

func (a *app) warn(text string) { fmt.Fprintf(a.stderr, "warning: %s\n", api.Line(text)) }
