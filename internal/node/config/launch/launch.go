// Package launch works out the flags and configuration that the kubelet will get at its next start.
package launch

import (
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// Settings are the parts of the kubelet's effective configuration that affect its credential.
// Paths are absolute, and empty when unset.
type Settings struct {
	Rotation            bool
	RotationSource      string // the file, or the flag and where it is set, that decided; "default" if none did
	Kubeconfig          string // empty for a standalone kubelet
	BootstrapKubeconfig string
	CertDir             string
	NodeName            string // --hostname-override, else the host name; trimmed and in lower case; empty if unknown
	NodeNameOverridden  bool   // NodeName came from --hostname-override
	CloudProvider       string
	ClientCAFile        string
	ServingCertFile     string // tlsCertFile
	ServingKeyFile      string // tlsPrivateKeyFile
	ServerTLSBootstrap  bool
	Address, Port       string // where it serves
	StaticPodPath       string
	LeaseDuration       time.Duration // nodeLeaseDurationSeconds; zero when unset
	Proxy               kube.ProxyVariables
	ContainerRuntime    string // the CRI endpoint
}

// Kubelet is how the kubelet is launched.
type Kubelet struct {
	Settings
	ManagedBy string        // such as "k3s", when a distribution owns the kubelet; Settings are then empty
	Process   *proc.Process // nil when none runs
	Warnings  []Warning
	// Hostname is the kernel's name for the machine, or "". The Node may have another name.
	Hostname string

	// Inputs are the files that the kubelet reads when it starts, apart from its credentials: its
	// unit, environment files, configuration and binary. They are listed only if a kubelet runs.
	Inputs []string
	// NewFlagsIn names the sources of the flags in which the next kubelet would differ from the running one.
	NewFlagsIn []string

	// Refusal is why the installed kubelet would exit because of its flags or because of swap, with a remedy, or nil.
	Refusal error
	// Unchecked is why it could not be fully checked that the kubelet would start, with a remedy, or nil.
	Unchecked error

	untried invocation // see reading.untried
}

// WarningKind classifies a Warning.
type WarningKind int

// The kinds of warning.
const (
	NearMiss       WarningKind = iota // a key or variable that the kubelet ignores, and that was probably meant to take effect
	ReloadPending                     // the unit's files differ from what systemd has loaded
	ProcessDiffers                    // the running kubelet was started with other credential flags
	Assumed                           // no unit or process was found, so kubeadm's layout is assumed
)

// Warning is something odd that does not keep the settings from being known.
type Warning struct {
	Kind    WarningKind
	Message string // one line, naming the file
}

// Overrides are the operator's flags on our command line. They take precedence over what is found on the node.
type Overrides struct {
	KubeletConfig  string // --kubelet-config
	KubeletCertDir string // --kubelet-cert-dir
	Kubeconfig     string // --kubelet-kubeconfig

	// SharesHostname says that we run in the node's UTS namespace, which a pod without capabilities cannot check.
	SharesHostname bool
}

func warn(kind WarningKind, format string, args ...any) Warning {
	return Warning{kind, api.Line(fmt.Sprintf(format, args...))} // a file's name may hold a newline or a terminal escape
}
