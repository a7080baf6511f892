package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

var worstFirst = []api.State{api.StateError, api.StateWarning, api.StateUnknown, api.StateHealthy}

// never stands for an expiry that is not known, and sorts after every other.
var never = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// Status evaluates the snapshot. The findings about the whole cluster, and its safety, do not depend on the filter.
func (s *Snapshot) Status(filter Filter) api.ClusterStatus {
	backlog := s.backlog()
	status := api.ClusterStatus{
		Header:   api.NewHeader("ClusterStatus"),
		Time:     s.now.UTC().Truncate(time.Second),
		Summary:  api.Summary{CSRs: s.csrCount},
		Findings: s.clusterFindings(backlog),
		Nodes:    []api.ClusterNode{},
	}
	counters := map[api.State]*int{
		api.StateError: &status.Summary.Error, api.StateWarning: &status.Summary.Warning,
		api.StateUnknown: &status.Summary.Unknown, api.StateHealthy: &status.Summary.Healthy,
	}
	var all []api.ClusterNode
	for name, facts := range s.knownNodes() {
		node := s.nodeStatus(name, backlog)
		all = append(all, node)
		if !filter.picks(node, facts.labels, s.now) {
			continue
		}
		*counters[node.State]++
		status.Nodes = append(status.Nodes, node)
	}
	slices.SortFunc(status.Nodes, func(a, b api.ClusterNode) int {
		return cmp.Or(
			cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)),
			firstExpiry(a).Compare(firstExpiry(b)),
			cmp.Compare(a.Name, b.Name))
	})
	status.Safety = safetyOf(all)
	explained := slices.ContainsFunc(all, func(n api.ClusterNode) bool { return slices.ContainsFunc(n.Findings, api.Finding.NeedsAction) })
	if soon := s.limitFinding(status.FirstLimit); soon != nil && !explained && !slices.ContainsFunc(status.Findings, api.Finding.NeedsAction) {
		status.Findings = slices.Insert(status.Findings, 0, *soon)
	}
	status.NeedsAction = status.Summary.Error+status.Summary.Warning > 0 || slices.ContainsFunc(status.Findings, api.Finding.NeedsAction)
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
		nodes[key.Node] = nodeFacts{}
	}
	return nodes
}

func firstExpiry(n api.ClusterNode) time.Time {
	return pki.Earliest(n.Expires, n.NextStartExpires, never)
}
