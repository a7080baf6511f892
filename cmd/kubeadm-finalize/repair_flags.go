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
	// A run that renews the control plane must wait for it to start and to elect its leaders.
	controlPlaneTimeout = 5 * time.Minute
)

const controlPlaneFlag = "renew-control-plane"

// repairFlags are the flags of every command that runs the phases.
type repairFlags struct {
	changeFlags
	flags           *pflag.FlagSet
	tokenFile       string
	certificateFile string
	caFile          string
	// kubeadmPhases are the phases of kubeadm's command of the same name. --skip-phases accepts them too.
	kubeadmPhases []string

	renewNow, renewControlPlane, unattended, beforeStart bool
}

func (r *repairFlags) add(flags *pflag.FlagSet) {
	r.changeFlags.add(flags)
	r.flags = flags
	flags.StringVar(&r.policy.Token, "token", "", "A bootstrap token with which to get a new certificate; other users can see it in the process list")
	flags.StringVar(&r.tokenFile, "token-file", "", `A file that holds the bootstrap token or a "kubeadm join" command, or "-" for standard input; on a terminal, "-" asks you to paste the token (default: `+standingTokenFile+`, if that exists)`)
	flags.StringVar(&r.certificateFile, "certificate", "", `A signed certificate to install, or "-" for standard input; see "certs request"`)
	flags.StringVar(&r.settings.Node.NewServer, "set-server", "", "The cluster's new address; it is written to kubelet.conf after the API server there has accepted this node")
	flags.StringVar(&r.caFile, "set-ca", "", "A file with the cluster's new CA; it is written to kubelet.conf and ca.crt after the API server's certificate has been verified against it")
	flags.BoolVar(&r.renewControlPlane, controlPlaneFlag, false, "Also run the control-plane phase: renew control-plane certificates that are expired or due for renewal, and restart the static pods that use the old ones")
	flags.BoolVar(&r.unattended, "unattended", false, "For timers: never start a stopped kubelet or bring back a deleted Node, and change nothing on the node while "+install.OptOutFile+" exists")
	flags.BoolVar(&r.beforeStart, "before-start", false, "For the kubelet's ExecStartPre: like --unattended, but does not wait if another run is in progress, and does not restart or check the kubelet")
}

// resolve derives the policy and the timeout from the flags and from what "install" has set up. It returns the
// selection of phases to run.
func (r *repairFlags) resolve(a *app, selection kubeadm.RunnerOptions) kubeadm.RunnerOptions {
	// The run itself reports a bad --rootfs, in the requested output format.
	if root, err := a.root(); err == nil && (r.unattended || r.beforeStart) && !r.flags.Changed(controlPlaneFlag) && selection.FilterPhases == nil {
		r.renewControlPlane = root.Exists(install.RenewalFile)
	}
	// The control-plane phase runs only on request: when it is selected by name, or when its flag adds it to any
	// selection.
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

// repair runs the phases of list that are selected.
func (r *repairFlags) repair(ctx context.Context, a *app, list []kubeadm.Phase, selection kubeadm.RunnerOptions) error {
	selection = r.resolve(a, selection)
	unbounded := ctx
	return r.do(ctx, a, func(ctx context.Context, options repair.Options) (repair.Outcome, error) {
		root := options.Surveyor.Root
		options.Phases, options.Selection, options.Policy.Protection = list, selection, a.protection(root).CheckRenewal
		// An unattended run refuses a damaged settings file. A line that systemd has skipped may be the one that tells
		// this run to leave the node alone.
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
		return nil, remedy.With(fmt.Errorf("%s does not contain a complete PEM certificate", inputName(r.certificateFile)),
			`give the file that "certs sign" or your CA wrote, in PEM or DER`)
	}
	return data, nil
}

// newCA reads the --set-ca file. It keeps only the certificates, so that a key in the same file is never copied
// anywhere.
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
		return nil, remedy.With(fmt.Errorf("%s must contain one or more CA certificates, and no other certificate", inputName(r.caFile)),
			"give --set-ca a copy of /etc/kubernetes/pki/ca.crt from a control-plane node")
	}
	return pki.EncodeChain(cas), nil
}

// readCertificates reads a file that came from a CA, and returns its content as clean PEM.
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
