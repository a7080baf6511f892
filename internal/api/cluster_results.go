package api

import (
	"cmp"
	"strings"
	"time"
)

// State sums up one node.
type State string

// The states, worst first. A node is healthy only if its timer or agent has recently reported, and has made every check.
const (
	StateError   State = "error"
	StateWarning State = "warning"
	StateUnknown State = "unknown"
	StateHealthy State = "healthy"
)

// ClusterStatus is the output of "cluster status".
type ClusterStatus struct {
	Header

	Time        time.Time     `json:"time"` // by the API server's clock
	NeedsAction bool          `json:"needsAction"`
	Summary     Summary       `json:"summary"`
	Findings    []Finding     `json:"findings"` // about the cluster as a whole
	Nodes       []ClusterNode `json:"nodes"`    // worst first
	Safety
}

// Safety says until when the whole cluster needs nobody, whichever nodes are shown.
type Safety struct {
	// SafeUntil is the time of FirstLimit. It is null if the limit of any node is not known.
	SafeUntil *time.Time `json:"safeUntil"`
	// FirstLimit is the earliest limit that is known.
	FirstLimit *NodeLimit `json:"firstLimit,omitempty"`
	// LimitUnknown names the nodes whose limit is not known.
	LimitUnknown   []string `json:"limitUnknown,omitempty"`
	ProtectedNodes int      `json:"protectedNodes"`
	AllNodes       int      `json:"allNodes"`
}

// NodeLimit is a limit, the node that has it, and what to do.
type NodeLimit struct {
	Limit
	Node     string `json:"node"`
	NextStep string `json:"remedy"`
}

// Summary counts the nodes in each state, and all CSRs.
type Summary struct {
	Error   int `json:"error"`
	Warning int `json:"warning"`
	Unknown int `json:"unknown"`
	Healthy int `json:"healthy"`
	CSRs    int `json:"csrs"`
}

// ClusterNode is one node. Unknown values are left out.
type ClusterNode struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Rotation *bool  `json:"rotation,omitempty"`
	// Expires is when the certificate in use expires. Without a report, it comes from the node's latest CSR.
	Expires          time.Time `json:"expires,omitzero"`
	NextStartExpires time.Time `json:"nextStartExpires,omitzero"`
	Reported         time.Time `json:"reported,omitzero"`
	// Protected is true only if the node's timer has recently reported that it renews the node's certificates.
	Protected bool   `json:"protected"`
	Limit     Limit  `json:"limit,omitzero"`
	Version   string `json:"version,omitempty"`
	// Certificates has the expiry of the node's other certificates and CAs.
	Certificates map[string]time.Time `json:"certificates,omitempty"`
	// TokenWorksUntil is like ReturnsUntil, but is also set if the node's certificate outlasts its token.
	TokenWorksUntil time.Time `json:"-"`
	// Silent is true if the kubelet is not reporting to the API server, for example because the node is off.
	Silent bool `json:"silent,omitempty"`
	// ReturnsUntil is the time until which the node's recovery token lets it rejoin by itself. If the node has no token
	// that outlasts its certificates, SwitchOnBefore is set instead.
	ReturnsUntil   time.Time `json:"returnsUntil,omitzero"`
	SwitchOnBefore time.Time `json:"switchOnBefore,omitzero"`
	Findings       []Finding `json:"findings"`
}

// Deadline is when a node that is off must be on again, or zero if that is not known.
func (n ClusterNode) Deadline() time.Time { return cmp.Or(n.ReturnsUntil, n.SwitchOnBefore) }

// ClusterRepair is the output of "cluster repair".
type ClusterRepair struct {
	Header

	DryRun   bool           `json:"dryRun"`
	Changed  bool           `json:"changed"`
	Verified bool           `json:"verified"` // the authorizer allows everything that the bindings should grant
	Changes  []ObjectChange `json:"changes"`  // the changes made, or with DryRun, planned
	// RequeuedCSRs counts the Pending CSRs that the controller manager was prompted to look at again.
	RequeuedCSRs int      `json:"requeuedCSRs"`
	Error        *Failure `json:"error,omitempty"`
}

// ObjectChange is one object that a command writes.
type ObjectChange struct {
	Action string `json:"action"` // "create", "update" or "delete"
	Kind   string `json:"kind"`
	Name   string `json:"name"`
}

func (c ObjectChange) String() string {
	return strings.TrimSpace(c.Action + " " + c.Kind + " " + c.Name)
}
