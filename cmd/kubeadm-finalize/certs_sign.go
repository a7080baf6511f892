package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/exchange"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// minLifetime is the same minimum that the cluster's own signer has.
const minLifetime = 10 * time.Minute

type signFlags struct {
	nodeFlags
	out      string
	lifetime time.Duration
}

func newSignCommand(a *app) *cobra.Command {
	flags := signFlags{lifetime: pki.MaxLifetime}
	cmd := &cobra.Command{
		Use:   "sign [FILE]",
		Short: "Sign a node's request, from a file or standard input, with the cluster's CA key",
		Long: `Sign a node's request, from a file or standard input, with the cluster's CA key.

The request comes from "certs request". It is signed only if it asks for the kubelet client
certificate of the node that --node-name names. Install the result on that node with "run --certificate".`,
		Example: `  kubeadm-finalize certs sign --node-name w1 --out w1.crt w1.csr

  # For 90 days, with a CA that is kept off the cluster
  kubeadm-finalize certs sign --node-name w1 --cert-dir ./ca --lifetime 90d <w1.csr >w1.crt`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError(cmd, errors.New("only one request can be signed at a time"))
			}
			return nil
		},
		PreRunE: requireFlags("node-name", "out"),
	}
	cmd.RunE = flags.withNode(a, func(ctx context.Context, surveyor survey.Surveyor) error {
		return flags.sign(ctx, a, surveyor, cmp.Or(cmd.Flags().Arg(0), standardInput))
	})
	flags.addOffline(cmd.Flags(), "node-name", "cert-dir")
	cmd.Flags().Lookup("node-name").Usage = "The node that the request must be for (required)"
	cmd.Flags().StringVar(&flags.out, "out", standardOutput, `The file to write the certificate to, or "-" for standard output`)
	cmd.Flags().Var((*days)(&flags.lifetime), "lifetime", "How long the certificate is valid, from 10m to 365d")
	cmd.Flags().Lookup("lifetime").DefValue = "365d"
	return cmd
}

func (s *signFlags) sign(ctx context.Context, a *app, surveyor survey.Surveyor, file string) error {
	name, root := surveyor.NodeName, surveyor.Root
	switch {
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return remedy.With(fmt.Errorf("%q is not a valid node name", name), `give --node-name the name that "certs request" printed`)
	case s.lifetime < minLifetime || s.lifetime > pki.MaxLifetime:
		return remedy.With(errors.New("--lifetime is out of range"), "give a duration from 10m to 365d")
	}
	ca, err := pki.LoadNamedCA(root, surveyor.PKIDir(ctx), pki.ClusterCA)
	if err != nil {
		return err
	}
	data, err := a.readInput(ctx, root, file)
	if err != nil {
		return err
	}
	request, err := exchange.Approve(data, name)
	if err != nil {
		return fmt.Errorf("cannot sign %s, because %w", inputName(file), err)
	}
	chain, err := request.Sign(pki.CA{Pair: ca, Now: a.now(), Lifetime: s.lifetime})
	if err != nil {
		return err
	}
	if err := a.deliver(ctx, root, s.out, pki.EncodeChain(chain)); err != nil {
		return err
	}
	end := chain[0].NotAfter
	a.note("Signed a certificate for node %q that is valid until %s", name, pki.Moment(end))
	a.note("On that node:  kubeadm-finalize run --certificate FILE")
	if end.Equal(ca.NotAfter()) {
		a.warn("the certificate expires earlier than requested, because it cannot be valid for longer than the CA; see kubeadm-finalize ca extend --help")
	}
	return nil
}
