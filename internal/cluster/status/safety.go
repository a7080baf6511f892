package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// addClusterLimits adds what a node cannot know about its own renewals: that it is off, or that the cluster does not
// answer its requests. A limit that is not known stays unknown.
func (s *Snapshot) addClusterLimits(node *api.ClusterNode, backlog backlog) {
	add := func(cause api.LimitCause, at time.Time, certificate string) {
		if !node.Limit.Time.IsZero() {
			node.Limit = node.Limit.Earlier(api.Limit{Time: at, Cause: cause, Certificate: certificate})
		}
	}
	if node.Silent {
		add(api.LimitOff, node.Deadline(), api.KubeletClient)
	}
	if _, stuck := backlog[cluster.RequestKey{Node: node.Name}]; stuck || s.access.RotationRefused || s.controller.down {
		add(api.LimitCSR, pki.Earliest(node.Expires, node.NextStartExpires), api.KubeletClient)
	}
	if _, stuck := backlog[cluster.RequestKey{Node: node.Name, Serving: true}]; stuck {
		add(api.LimitCSR, node.Certificates[api.KubeletServing], api.KubeletServing)
	}
}

// safetyOf sums up all nodes of the cluster.
func safetyOf(nodes []api.ClusterNode) api.Safety {
	safety := api.Safety{AllNodes: len(nodes)}
	var first *api.ClusterNode
	for i, node := range nodes {
		if node.Protected {
			safety.ProtectedNodes++
		}
		switch {
		case node.Limit.Time.IsZero():
			safety.LimitUnknown = append(safety.LimitUnknown, node.Name)
		case first == nil || comesFirst(node, *first):
			first = &nodes[i]
		}
	}
	slices.Sort(safety.LimitUnknown)
	if first != nil {
		safety.FirstLimit = &api.NodeLimit{Limit: first.Limit, Node: first.Name, NextStep: first.Limit.Remedy()}
		if safety.LimitUnknown == nil {
			safety.SafeUntil = &first.Limit.Time
		}
	}
	return safety
}

// comesFirst orders nodes by their limit. Every node has a copy of the CA, so among equal limits it prefers the node with
// the most certificates, which is a control-plane node.
func comesFirst(a, b api.ClusterNode) bool {
	return cmp.Or(a.Limit.Time.Compare(b.Limit.Time), cmp.Compare(len(b.Certificates), len(a.Certificates)), cmp.Compare(a.Name, b.Name)) < 0
}

// limitFinding returns a finding if the first limit is near, or nil.
func (s *Snapshot) limitFinding(first *api.NodeLimit) *api.Finding {
	if first == nil || first.Time.Sub(s.now) > ampleTime {
		return nil
	}
	finding := api.SafeUntilSoon.Finding(fmt.Sprintf("on %s, %s %s", first.Node, first.Event(), s.relative(first.Time)))
	finding.Remedy = first.NextStep
	return &finding
}
