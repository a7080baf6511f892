package main

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	certutil "k8s.io/client-go/util/cert"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/exchange"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

const (
	// The kubelet waits for the pre-start hook, and systemd gives up on both after 90 seconds.
	beforeStartTimeout = 20 * time.Second
	// This suits a run that waits for a control plane to start and elect its leaders.
	controlPlaneTimeout = 5 * time.Minute
)

const controlPlaneFlag = "renew-control-plane"

// repairFlags are those of every command that runs the phases.
type repairFlags struct {
	changeFlags
	flags           *pflag.FlagSet
	tokenFile       string
	certificateFile string
	caFile          string
	// kubeadmPhases are those of kubeadm's command of the same name, which --skip-phases may list too.
	kubeadmPhases []string

	renewNow, renewControlPlane, unattended, beforeStart bool
}

func (r *repairFlags) add(flags *pflag.FlagSet) {
	r.changeFlags.add(flags)
	r.flags = flags
	flags.StringVar(&r.policy.Token, "token", "", "A bootstrap token to get a new certificate with; other users can see it in the process list")
	flags.StringVar(&r.tokenFile, "token-file", "", `A file that holds the bootstrap token or a "kubeadm join" command, or "-" for standard input; a terminal prompts for it (default: `+standingTokenFile+`, if that exists)`)
	flags.StringVar(&r.certificateFile, "certificate", "", `A signed certificate to install, or "-" for standard input; see "certs request"`)
	flags.StringVar(&r.settings.Node.NewServer, "set-server", "", "The cluster's new address, to be put in kubelet.conf once it has accepted this node")
	flags.StringVar(&r.caFile, "set-ca", "", "A file with the cluster's new CA, to be put in kubelet.conf and ca.crt once it has verified the server")
	flags.BoolVar(&r.renewControlPlane, controlPlaneFlag, false, "Add the control-plane phase: renew its expired or due certificates, and restart the static pods that hold old ones")
	flags.BoolVar(&r.unattended, "unattended", false, "For timers: never start a stopped kubelet or bring back a deleted Node, and do nothing while "+install.OptOutFile+" exists")
	flags.BoolVar(&r.beforeStart, "before-start", false, "For the kubelet's ExecStartPre: as --unattended, and never wait for the lock, restart or prove")
}

// resolve fills in what follows from the flags and from the node's installation, and returns the phases to run.
func (r *repairFlags) resolve(a *app, selection kubeadm.RunnerOptions) kubeadm.RunnerOptions {
	// An error about the root is reported by the run, in the output format that was asked for.
	if root, err := a.root(); err == nil && (r.unattended || r.beforeStart) && !r.flags.Changed(controlPlaneFlag) && selection.FilterPhases == nil {
		r.renewControlPlane = root.Exists(install.RenewalFile)
	}
	// The control plane's phase runs only when it is asked for: by name, or by its flag beside any selection.
	controlPlane := phases.ControlPlane().Name
	switch {
	case r.renewControlPlane && selection.FilterPhases != nil:
		selection.FilterPhases = append(selection.FilterPhases, controlPlane)
	case !r.renewControlPlane && selection.FilterPhases == nil:
		selection.SkipPhases = append(selection.SkipPhases, controlPlane)
	}

	if r.renewNow {
		r.policy.Renewal = plan.Now
	}
	switch {
	case r.beforeStart:
		r.policy.Trigger = plan.KubeletStart
	case r.unattended:
		r.policy.Trigger = plan.Timer
	}
	switch {
	case r.flags.Changed("timeout"):
	case r.beforeStart:
		r.timeout = beforeStartTimeout
	case r.renewControlPlane || slices.Contains(selection.FilterPhases, controlPlane):
		r.timeout = controlPlaneTimeout
	}
	return selection
}

// repair runs the selected ones of the phases.
func (r *repairFlags) repair(ctx context.Context, a *app, list []kubeadm.Phase, selection kubeadm.RunnerOptions) error {
	selection = r.resolve(a, selection)
	unbounded := ctx
	return r.do(ctx, a, func(ctx context.Context, options repair.Options) (repair.Outcome, error) {
		root := options.Surveyor.Root
		options.Phases, options.Selection, options.Policy.Protection = list, selection, a.protection(root).CheckRenewal
		// A line that systemd has skipped may be the one that told this run to leave the node alone.
		if options.Policy.Unattended() && !root.Exists(install.OptOutFile) {
			if err := install.CheckSettings(root); err != nil {
				return repair.Outcome{}, err
			}
		}
		if err := r.readInputs(ctx, a, &options); err != nil {
			return repair.Outcome{}, err
		}
		return workflow.Repair(ctx, unbounded, options)
	})
}

// readInputs adds the token, the certificate and the CA that the flags name to the options.
func (r *repairFlags) readInputs(ctx context.Context, a *app, options *repair.Options) (err error) {
	if options.Policy.Token, err = r.token(ctx, a, *options); err != nil {
		return err
	}
	if options.Policy.Certificate, err = r.certificate(ctx, a, options.Surveyor.Root); err != nil {
		return err
	}
	options.Surveyor.Node.NewCA, err = r.newCA(ctx, a, options.Surveyor.Root)
	return err
}

func (r *repairFlags) certificate(ctx context.Context, a *app, root hostfs.Root) ([]byte, error) {
	if r.certificateFile == "" {
		return nil, nil
	}
	data, err := a.readCertificates(ctx, root, r.certificateFile)
	if err != nil {
		return nil, err
	}
	if _, err := certutil.ParseCertsPEM(data); err != nil {
		return nil, remedy.With(fmt.Errorf("%s holds no whole PEM certificate", inputName(r.certificateFile)),
			`give the file that "certs sign" or your CA wrote, in PEM or DER`)
	}
	return data, nil
}

// newCA keeps only the certificates of the file, so that a key that is in there too goes nowhere.
func (r *repairFlags) newCA(ctx context.Context, a *app, root hostfs.Root) ([]byte, error) {
	if r.caFile == "" {
		return nil, nil
	}
	data, err := a.readCertificates(ctx, root, r.caFile)
	if err != nil {
		return nil, err
	}
	cas, err := certutil.ParseCertsPEM(data)
	if err != nil || slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return !ca.IsCA }) {
		return nil, remedy.With(fmt.Errorf("%s does not hold CA certificates alone", inputName(r.caFile)),
			"give --set-ca a copy of /etc/kubernetes/pki/ca.crt from a control-plane node")
	}
	return pki.EncodeChain(cas), nil
}

// readCertificates returns what a file from a CA holds as clean PEM.
func (a *app) readCertificates(ctx context.Context, root hostfs.Root, path string) ([]byte, error) {
	data, err := a.readInput(ctx, root, path)
	if err != nil {
		return nil, err
	}
	file := path
	if path == standardInput {
		file = "FILE"
	}
	if err := exchange.RefusePKCS7(data, inputName(path), file); err != nil {
		return nil, err
	}
	return exchange.TidyCertificate(data), nil
}
