package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// nodeFlags say which node to look at. Every command that reads the kubelet's credential has them.
type nodeFlags struct {
	settings      survey.Surveyor
	kubeadmConfig kubeadmFile
	timeout       time.Duration
	// configDryRun is kubeadm's dryRun field, known once surveyor has read the file.
	configDryRun bool
	neverOnline  bool // the command makes no network call, whatever --offline says
}

func (n *nodeFlags) add(flags *pflag.FlagSet) {
	s := &n.settings
	flags.BoolVar(&s.Offline, "offline", false, "Make no network call")
	flags.DurationVar(&n.timeout, "timeout", repair.DefaultTimeout, "The maximum time for the whole command")
	flags.StringVar(&s.NodeName, "node-name", "", "The node's name, if it cannot be determined or has changed")
	flags.Var((*days)(&s.RenewBefore), "renew-before", "Renew this long before expiry, such as 30d or 720h; has no effect on a kubelet that rotates its own certificate (default: at 70% of the lifetime)")
	flags.Var(&n.kubeadmConfig, configFlag, "Path to a kubeadm configuration file, which may be a pipe")
	flags.StringVar(&s.Node.PKIDir, "cert-dir", "", `The directory of the cluster's CA (default "/etc/kubernetes/pki")`)
	flags.StringVar(&s.Node.APIServer, "api-server", "", "The API server's URL; use this if kubelet.conf is lost, or if it points to a local proxy that is not running")
	flags.StringVar(&s.Launch.KubeletConfig, "kubelet-config", "", "The kubelet's --config, if it cannot be determined")
	flags.StringVar(&s.Launch.KubeletCertDir, "kubelet-cert-dir", "", "The kubelet's --cert-dir, if it cannot be determined")
	flags.StringVar(&s.Launch.Kubeconfig, "kubelet-kubeconfig", "", "The kubelet's --kubeconfig, if it cannot be determined")
}

// surveyor validates the flags and returns the node's surveyor, with the settings from kubeadm's --config file added.
func (n *nodeFlags) surveyor(a *app) (survey.Surveyor, error) {
	s := n.settings
	s.Offline = s.Offline || n.neverOnline
	s.Now, s.NodeName = a.now, strings.ToLower(strings.TrimSpace(s.NodeName))
	if n.timeout <= 0 {
		return s, remedy.With(errors.New("--timeout must be more than zero"), "give a duration, such as 2m")
	}
	for flag, server := range map[string]*string{"--api-server": &s.Node.APIServer, "--set-server": &s.Node.NewServer} {
		if err := kube.CheckAddress(*server); err != nil {
			return s, fmt.Errorf("%s: %w", flag, err)
		}
		if *server != "" && !strings.Contains(*server, "://") {
			*server = "https://" + *server
		}
	}
	var err error
	if s.Root, err = a.root(); err != nil {
		return s, err
	}
	for _, path := range []*string{&s.Node.PKIDir, &s.Launch.KubeletConfig, &s.Launch.KubeletCertDir, &s.Launch.Kubeconfig} {
		*path = s.Root.Abs(*path)
	}
	if n.kubeadmConfig.path == "" {
		return s, nil
	}
	config, err := n.kubeadmConfig.read(s.Root)
	if s.Node.PKIDir == "" {
		s.Node.PKIDir = config.CertificatesDir
	}
	s.ConfiguredName, s.ConfiguredCertDir, n.configDryRun = config.NodeName, config.KubeletCertDir, config.DryRun
	s.ConfiguredValidity = config.Validity
	return s, err
}

// withNode returns a RunE function that calls run with the node's surveyor, within --timeout.
func (n *nodeFlags) withNode(a *app, run func(context.Context, survey.Surveyor) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		surveyor, err := n.surveyor(a)
		if err != nil {
			return err
		}
		ctx, cancel := n.bound(cmd.Context())
		defer cancel()
		return run(ctx, surveyor)
	}
}

// bound returns a context that ends after --timeout, less the time already spent waiting for a piped --config.
func (n *nodeFlags) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, n.timeout-n.kubeadmConfig.waited, remedy.With(fmt.Errorf("the --timeout of %s has passed", n.timeout), "run this again, with a longer --timeout if necessary"))
}

func (a *app) root() (hostfs.Root, error) {
	root, err := hostfs.New(a.rootfs)
	if a.verbosity > 0 {
		root = root.WithTrace(func(text string) { a.trace(readTopic, text) })
	}
	return root, remedy.With(err, "give --rootfs a directory that holds a node's files")
}
