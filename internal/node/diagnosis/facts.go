// Package diagnosis turns what was observed on a node into judgements and findings. It does no I/O.
package diagnosis

import (
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// Facts is all that is known about a node at one moment. Only package survey writes to it, and only until it returns it.
type Facts struct {
	Now         time.Time     // by the node's clock
	Offline     bool          // the API server was not to be asked
	RenewBefore time.Duration // zero for the default of 70% of the lifetime

	Machine
	KubeletState
	History

	// Node holds the kubelet's credential and the files that go with it. It is nil if ManagedBy is set.
	Node   *ondisk.Snapshot
	Server Server
	// Bypassed is the trouble with the kubelet's own server, if Server was reached by a detour.
	Bypassed     *api.Finding
	Trust        Trust
	ControlPlane ControlPlane // empty on a worker
	Upgrade      Upgrade      // empty unless it was asked for
}

// Machine is which node this is, and of what kind.
type Machine struct {
	Name      string
	NameGiven bool // the operator has confirmed Name
	Boot      proc.Boot
	// ManagedBy names whatever else owns the kubelet's credential.
	ManagedBy string
	// EtcdHost is set for a host of an external etcd. Its kubelet is standalone, so ManagedBy is set too,
	// and ControlPlane holds etcd's certificates.
	EtcdHost *EtcdHost
	// ExposedKeys are the files with a private key that every user may read. Only a thorough survey looks for them.
	ExposedKeys []string
}

// KubeletState is how the kubelet is set up, and how its process is doing.
type KubeletState struct {
	Kubelet launch.Kubelet
	Unit    *systemd.Status // nil without a service manager
	// LastStartUp is when a kubelet, this one or an earlier, last got through its start-up. It may be zero.
	LastStartUp time.Time
	// ChangedInputs are the files that the running kubelet has not loaded, and that a restart would load:
	// its unit, flags, configuration and binary. Its credentials are not among them; see Unloaded.
	ChangedInputs []string
	// ExitReason is the line of its log that says why the kubelet has exited, and ExitReasonErr why
	// that could not be read. Both are empty unless Exits.
	ExitReason    string
	ExitReasonErr error
	// StoreErr is why the kubelet could not store its next certificate, or nil.
	StoreErr error
	// TokenDead says that the kubeconfig's whole credential is a token that will never work again.
	TokenDead bool
	// StaysSilent says that the kubelet was given time to retry its Lease, and did not.
	StaysSilent bool
	Served      Served
}

// History is what earlier runs have stored.
type History struct {
	Installation ledger.Installation
	Ledger       ledger.State
}

// Server is what the API server has said.
type Server struct {
	kube.Contact
	Accepts          map[string]kube.Answer // by certificate fingerprint
	AcceptsBootstrap kube.Answer
	RecoveryRefusal  error // why the recovery token cannot work, if the server has said so
	CanRenew         kube.Answer
	Presence                    // of this node
	HeartbeatErr     error      // why there is no heartbeat, if it was asked for
	Former           Presence   // of the node that the certificates are for, if that is another
	Unsigned         []kube.CSR // listed only when rotation is overdue
}

// Presence is what the cluster has seen of a node.
type Presence struct {
	Heartbeat *kube.Heartbeat // nil if it could not be read
	Node      kube.NodeRecord
}

// Served is what the kubelet's port has shown. It is asked only if ServingReplaced.
type Served struct {
	Outdated bool // it is not the certificate on disk
	Err      error
}

// Reachable reports whether the API server answers.
func (s Server) Reachable() bool { return s.State == kube.Reachable }

// ServerNow is the reference time: the API server's if it has told us, else the node's.
func (f *Facts) ServerNow() time.Time { return f.Now.Add(f.Server.Skew) }
