package launch

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const defaultCertDir = "/var/lib/kubelet/pki" // whatever --root-dir says

// settings layers defaults, --config, --config-dir and flags, in that order.
func (r *reading) settings(start invocation) (Settings, error) {
	flags, err := parseFlags(start.args)
	if err != nil {
		if slices.ContainsFunc(start.args, func(arg unitfile.Word) bool { return strings.Contains(arg.Text, "#") }) {
			err = fmt.Errorf("%w (in systemd's files, a # begins a comment only at the start of a line)", err)
		}
		return Settings{}, wouldNotStart(err)
	}
	flagOr := func(name, otherwise string) string {
		if value, set := flags.values[name]; set {
			return value.Text
		}
		return otherwise
	}
	absolute := func(file string) string {
		if file == "" {
			return ""
		}
		return r.join(start.dir, file)
	}

	kubeconfig := cmp.Or(r.root.Abs(r.overrides.Kubeconfig), absolute(flagOr("kubeconfig", "")))
	certDir := cmp.Or(r.root.Abs(r.overrides.KubeletCertDir), r.join(start.dir, flagOr("cert-dir", defaultCertDir)))
	config, err := r.readConfig(cmp.Or(r.root.Abs(r.overrides.KubeletConfig), absolute(flagOr("config", ""))), kubeconfig, certDir)
	if dir := flagOr("config-dir", ""); err == nil && dir != "" {
		err = r.mergeDropIns(config, absolute(dir), strings.HasSuffix(dir, "/") || path.Base(dir) == ".")
	}
	if err != nil {
		return Settings{}, err
	}

	r.noteInputs(config.file, absolute(flagOr("image-credential-provider-config", "")))
	if flagOr("fail-swap-on", fmt.Sprint(ptr.Deref(config.FailSwapOn, true))) == "true" {
		r.swapFault = r.checkSwap(config.file)
	}

	override := flagOr("hostname-override", "")
	settings := Settings{
		Rotation:            config.RotateCertificates,
		RotationSource:      cmp.Or(config.rotationSource, "default"),
		Kubeconfig:          kubeconfig,
		BootstrapKubeconfig: absolute(flagOr("bootstrap-kubeconfig", "")),
		CertDir:             certDir,
		NodeName:            strings.ToLower(strings.TrimSpace(cmp.Or(override, r.hostname))),
		NodeNameOverridden:  override != "",
		CloudProvider:       flagOr("cloud-provider", ""),
		ClientCAFile:        absolute(flagOr("client-ca-file", config.Authentication.X509.ClientCAFile)),
		ServingCertFile:     absolute(flagOr("tls-cert-file", config.TLSCertFile)),
		ServingKeyFile:      absolute(flagOr("tls-private-key-file", config.TLSPrivateKeyFile)),
		Proxy:               start.proxy,
		ServerTLSBootstrap:  flagOr("rotate-server-certificates", fmt.Sprint(config.ServerTLSBootstrap)) == "true",
		Address:             flagOr("address", config.Address),
		Port:                flagOr("port", ""),
		StaticPodPath:       absolute(flagOr("pod-manifest-path", config.StaticPodPath)),
		LeaseDuration:       time.Duration(config.NodeLeaseDurationSeconds) * time.Second,
		ContainerRuntime:    flagOr("container-runtime-endpoint", config.ContainerRuntimeEndpoint),
	}
	if settings.Port == "" && config.Port != 0 {
		settings.Port = fmt.Sprint(config.Port)
	}
	if settings.NodeNameOverridden && settings.NodeName == "" {
		return Settings{}, wouldNotStart(fmt.Errorf("--hostname-override in %s is blank", flags.values["hostname-override"].Source))
	}
	if flag, set := flags.values[rotateFlag]; set {
		settings.Rotation, settings.RotationSource = flag.Text == "true", flags.describe(rotateFlag)+" in "+flag.Source
	}
	switch open, inFile := config.FeatureGates[rotationGate]; {
	case !settings.Rotation:
	case flags.gate.Text == "false":
		settings.Rotation, settings.RotationSource = false, "--feature-gates="+rotationGate+"=false in "+flags.gate.Source
	case flags.gate.Text == "" && inFile && !open:
		settings.Rotation, settings.RotationSource = false, config.file
	}
	return settings, nil
}

// join makes file absolute. It resolves dir first, because the kernel resolves ".." from the real working directory,
// and not from a link to it.
func (r *reading) join(dir, file string) string {
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	if resolved, err := r.root.Resolve(dir); err == nil {
		dir = resolved
	}
	return path.Join(dir, file)
}

func wouldNotStart(cause error) error {
	return remedy.With(fmt.Errorf("the kubelet would not start: %w", cause),
		"correct that file; if it is a systemd unit or drop-in, then run:  systemctl daemon-reload")
}
