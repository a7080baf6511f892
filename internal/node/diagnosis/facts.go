// Package diagnosis interprets what package survey has observed on a node. It answers questions such as "would the
// kubelet start?", and produces the findings that "status" prints. It does no I/O.
//
// The kubelet's client certificate can be in two places: in its kubeconfig (kubelet.conf), and in its certificate
// directory, where kubelet-client-current.pem links to the newest certificate. The code calls that directory the
// store, as client-go does.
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

// Facts is everything that is known about a node at one moment. Only package survey writes to it, and never after
// returning it.
type Facts struct {
	Now         time.Time     // by the node's clock
	Offline     bool          // the API server must not be contacted
	RenewBefore time.Duration // how long before expiry to renew; zero means when 70% of the lifetime has passed

	Machine
	KubeletState
	History

	// Node holds the kubelet's credential and the related files. It is nil if ManagedBy is set.
	Node   *ondisk.Snapshot
	Server Server
	// Bypassed may be set if Server was contacted at an address other than the one in kubelet.conf. It says what is
	// wrong with the address in kubelet.conf.
	Bypassed     *api.Finding
	Trust        Trust        // empty on a control-plane node
	CAHistory    CAHistory    // empty on a worker
	ControlPlane ControlPlane // empty on a worker
	StaticPods   StaticPods   // filled in only if Surveyor.Thorough is set
	Upgrade      Upgrade      // filled in only if Surveyor.AfterUpgrade is set
}

// Machine identifies the node, and says what kind of machine it is.
type Machine struct {
	Name      string
	NameGiven bool // the operator has confirmed Name
	Boot      proc.Boot
	// ManagedBy says why this tool does not manage the kubelet's credential. It is "" on an ordinary kubeadm node.
	ManagedBy string
	// EtcdHost is set for a host of an external etcd. Its kubelet is standalone, so ManagedBy is set too,
	// and ControlPlane holds etcd's certificates.
	EtcdHost *EtcdHost
	// ExposedKeys lists the private key files that every user can read. It is filled in only if Surveyor.Thorough is
	// set.
	ExposedKeys []string
}

// KubeletState is the kubelet's configuration, and the state of its process.
type KubeletState struct {
	Kubelet launch.Kubelet
	Unit    *systemd.Status // nil without a service manager
	// LastStartUp is when a kubelet last finished starting. That may have been an earlier process. It is zero if
	// unknown.
	LastStartUp time.Time
	// ChangedInputs lists the files that have changed since the kubelet started, and that a restart would load: its
	// unit, flags, configuration and binary. For its credentials, see ChangedSinceStart.
	ChangedInputs []string
	// ExitReason is the line of the kubelet's log that says why it exited. ExitReasonErr is the error from reading the
	// log. Both are empty unless Exits returns true.
	ExitReason    string
	ExitReasonErr error
	// StoreErr is the reason why the kubelet would not be able to save its next certificate, or nil.
	StoreErr error
	// TokenDead means that the kubeconfig's only credential is a token that will never work again.
	TokenDead bool
	// StaysSilent means that the kubelet was given time to retry, and still did not renew its Lease.
	StaysSilent bool
	Served      Served
}

// History is what earlier runs have stored in the ledger, which is this tool's state on the node's disk.
type History struct {
	Installation ledger.Installation
	Ledger       ledger.State
}

// Server holds the API server's answers.
type Server struct {
	kube.Contact
	Accepts          map[string]kube.Answer // by certificate fingerprint
	AcceptsBootstrap kube.Answer
	RecoveryRefusal  error // why the API server rejected the recovery token, if it did
	CanRenew         kube.Answer
	Presence                    // of this node
	HeartbeatErr     error      // the error from reading the node's Lease
	Former           Presence   // of the node named in the certificates, if that is a different node
	Unsigned         []kube.CSR // listed only when rotation is overdue
}

// Presence is a node's Lease and Node object, as read from the API server.
type Presence struct {
	Heartbeat *kube.Heartbeat // nil if it could not be read
	Node      kube.NodeRecord
}

// Served is the result of a TLS handshake with the kubelet. The handshake is made only if ServingReplaced returns
// true.
type Served struct {
	Outdated bool // the kubelet presented a certificate other than the one on disk
	Err      error
}

// Reachable reports whether the API server answers.
func (s Server) Reachable() bool { return s.State == kube.Reachable }

// ServerNow returns the time by the API server's clock if that is known, and otherwise by the node's clock.
// Most certificate dates are compared with this time. Checks that predict what a process on this node will do, such as
// NextStart, use Now instead, because that process uses the node's clock.
func (f *Facts) ServerNow() time.Time { return f.Now.Add(f.Server.Skew) }
