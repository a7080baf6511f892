package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// silentAfter is well past the 10 s in which a kubelet renews its Lease.
const silentAfter = time.Minute

func (s *Snapshot) nodeStatus(name string, backlog backlog) api.ClusterNode {
	facts := s.nodes[name]
	node := api.ClusterNode{Name: name, State: api.StateUnknown, Findings: []api.Finding{}}
	lastHeard, silent := s.silence(name)

	// An old report is still accurate if the node has been offline since it was written.
	fresh, seenAt := facts.reports.at(s.now) != nil, s.now
	if silent && !fresh {
		seenAt = lastHeard
	}
	report := facts.reports.at(seenAt)
	node.Reported = facts.reports.last()
	if report != nil {
		node.Rotation, node.Expires, node.NextStartExpires = report.Rotation, report.Expires, report.NextStartExpires
		node.Protected, node.Limit, node.Version, node.Certificates = report.Protected, report.Limit, report.Version, report.Certificates
		for _, found := range report.Findings {
			node.Findings = append(node.Findings, reportedFinding(found))
		}
	}
	// A stopped kubelet has no certificate in use, so use the expiry of the certificate on disk.
	last := cmp.Or(node.Expires, node.NextStartExpires)
	if node.Expires.IsZero() {
		node.Expires = s.requests[cluster.RequestKey{Node: name}].Expiry()
		last = cmp.Or(last, node.Expires)
	}

	if report != nil && !silent && !slices.ContainsFunc(node.Findings, api.Finding.LeavesUnchecked) {
		node.State = api.StateHealthy
	}
	node.Findings = append(node.Findings, s.reportFindings(facts, seenAt)...)

	// A node cannot report that its certificate has expired, so compare the last reported expiry with the
	// clock.
	expired := !last.IsZero() && last.Before(s.now)
	if expired && !silent && !fresh {
		node.Expires = time.Time{} // a CSR's certificate that the kubelet has evidently replaced
	}
	node.Silent = silent
	s.addDeadline(&node, seenAt)
	s.addClusterLimits(&node, backlog)
	switch {
	case silent && (!expired || !node.ReturnsUntil.IsZero()):
		node.Findings = append(node.Findings, s.offFindings(node, lastHeard)...)
	case expired && (silent || fresh):
		node.Findings = append(node.Findings, api.LastCertificateExpired.Finding("the node's last known certificate expired "+s.relative(last)))
	}

	node.Findings = append(node.Findings, s.tokenFindings(facts)...)
	for _, serving := range []bool{false, true} {
		if stuck, ok := backlog[cluster.RequestKey{Node: name, Serving: serving}]; ok {
			node.Findings = append(node.Findings, s.stuckFinding(stuck, serving))
		}
	}
	api.SortFindings(node.Findings)
	if slices.ContainsFunc(node.Findings, api.Finding.NeedsAction) {
		node.State = api.StateWarning
		if node.Findings[0].Severity == api.Error {
			node.State = api.StateError
		}
	}
	return node
}

// silence tells whether a kubelet has stopped reporting, and when it last did.
func (s *Snapshot) silence(name string) (lastHeard time.Time, silent bool) {
	facts, listed := s.nodes[name]
	renewed, hasLease := s.leases[name]
	lastHeard = facts.readySeen
	if renewed.After(lastHeard) {
		lastHeard = renewed
	}
	if listed && facts.ready == corev1.ConditionUnknown {
		return lastHeard, true
	}
	// The time in a Lease comes from the node's clock. So the Lease is used only when no controller manager keeps the
	// Ready condition up to date.
	if listed && s.controller.up {
		return lastHeard, false
	}
	return lastHeard, hasLease && s.now.Sub(lastHeard) > silentAfter
}

func (s *Snapshot) stuckFinding(stuck stuckSeries, serving bool) api.Finding {
	state := map[kube.CSRState]string{
		kube.CSRPending:  "is Pending",
		kube.CSRApproved: "is approved but not signed",
		kube.CSRDenied:   "was denied",
		kube.CSRFailed:   "could not be signed",
	}[stuck.newest.State]
	kind := "client"
	if serving {
		kind = "serving"
	}
	finding := newFinding(stuck.cause, "its %s CSR %s %s; the node first requested this certificate %s", kind, stuck.newest.Name, state, s.relative(stuck.since))
	if stuck.newest.Reason != "" {
		finding.Message += fmt.Sprintf(" (%s)", api.Clip(stuck.newest.Reason))
	}
	if serving {
		finding.Severity = api.Warning // the node stays in the cluster
	}
	return finding
}

func (s *Snapshot) relative(t time.Time) string { return api.Relative(t, s.now) }

func newFinding(code api.Code, format string, args ...any) api.Finding {
	kind, _ := api.Lookup(api.OfCluster, code)
	return kind.Finding(fmt.Sprintf(format, args...))
}

// reportedFinding takes the remedy from our own catalog: a node must not be able to suggest commands to an administrator.
func reportedFinding(found api.ReportedFinding) api.Finding {
	finding := api.Finding{Code: found.Code, Severity: found.Severity, Message: found.Message, Remedy: "to see why, " + api.AskTheNode}
	// The catalog's remedy for NotChecked is about the flags of "status", which an agent or a timer does not have.
	if kind, known := api.Lookup(api.OfNode, found.Code); known && found.Code != api.NotChecked.Code {
		finding.Remedy = kind.Remedy
	}
	return finding
}
