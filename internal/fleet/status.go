package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

// State sums up one node.
type State string

// The states, worst first. Only an agent's fresh report makes a node healthy.
const (
	StateError   State = "error"
	StateWarning State = "warning"
	StateUnknown State = "unknown"
	StateHealthy State = "healthy"
)

var worstFirst = []State{StateError, StateWarning, StateUnknown, StateHealthy}

// Status is the output of "cluster status".
type Status struct {
	report.Header

	Time        time.Time           `json:"time"` // by the API server's clock
	NeedsAction bool                `json:"needsAction"`
	Summary     Summary             `json:"summary"`
	Findings    []diagnosis.Finding `json:"findings"` // about the cluster as a whole
	Nodes       []NodeStatus        `json:"nodes"`    // worst first
}

// Summary counts the nodes in each state, and all CSRs.
type Summary struct {
	Error   int `json:"error"`
	Warning int `json:"warning"`
	Unknown int `json:"unknown"`
	Healthy int `json:"healthy"`
	CSRs    int `json:"csrs"`
}

// NodeStatus is one node. What is not known is left out.
type NodeStatus struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Rotation *bool  `json:"rotation,omitempty"`
	// Expires is the end of the certificate in use; without a report, of the last one that a CSR shows.
	Expires          time.Time           `json:"expires,omitzero"`
	NextStartExpires time.Time           `json:"nextStartExpires,omitzero"`
	Reported         time.Time           `json:"reported,omitzero"`
	Findings         []diagnosis.Finding `json:"findings"`
}

// Status judges the snapshot.
func (s *Snapshot) Status() Status {
	backlog := s.backlog()
	status := Status{
		Header:   report.NewHeader("ClusterStatus"),
		Time:     s.now.UTC().Truncate(time.Second),
		Summary:  Summary{CSRs: s.csrCount},
		Findings: s.clusterFindings(backlog),
		Nodes:    []NodeStatus{},
	}
	counters := map[State]*int{
		StateError: &status.Summary.Error, StateWarning: &status.Summary.Warning,
		StateUnknown: &status.Summary.Unknown, StateHealthy: &status.Summary.Healthy,
	}
	for name := range s.knownNodes() {
		node := s.nodeStatus(name, backlog)
		*counters[node.State]++
		status.Nodes = append(status.Nodes, node)
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int {
		return cmp.Or(
			cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)),
			a.firstExpiry().Compare(b.firstExpiry()),
			cmp.Compare(a.Name, b.Name))
	})
	status.NeedsAction = status.Summary.Error+status.Summary.Warning > 0 || slices.ContainsFunc(status.Findings, diagnosis.Finding.NeedsAction)
	return status
}

// knownNodes falls back on the names in Leases and CSRs for a user who may not list Nodes.
func (s *Snapshot) knownNodes() map[string]nodeFacts {
	if s.nodes != nil {
		return s.nodes
	}
	nodes := map[string]nodeFacts{}
	for name := range s.leases {
		nodes[name] = nodeFacts{}
	}
	for key := range s.requests {
		nodes[key.node] = nodeFacts{}
	}
	return nodes
}

// firstExpiry sorts an unknown expiry after every known one.
func (n NodeStatus) firstExpiry() time.Time {
	first := time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, expiry := range []time.Time{n.Expires, n.NextStartExpires} {
		if !expiry.IsZero() && expiry.Before(first) {
			first = expiry
		}
	}
	return first
}
