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
	add := func(code api.Code, format string, args ...any) {
		node.Findings = append(node.Findings, newFinding(code, format, args...))
	}
	lastHeard, silent := s.silence(name)

	report, fresh := facts.published, s.fresh(facts.published)
	if report != nil {
		node.Reported = report.Heartbeat.UTC()
	}
	// An old report still describes a node that has been gone ever since.
	if fresh || report != nil && silent && lastHeard.Sub(report.Heartbeat) <= api.StaleAfter {
		node.Rotation, node.Expires, node.NextStartExpires = report.Rotation, report.Expires, report.NextStartExpires
		for _, found := range report.Findings {
			node.Findings = append(node.Findings, reportedFinding(found))
		}
	}
	// A kubelet that was stopped had no certificate in use, and only the one on disk tells.
	last := cmp.Or(node.Expires, node.NextStartExpires)
	if node.Expires.IsZero() {
		node.Expires = s.requests[cluster.RequestKey{Node: name}].Expiry()
		last = cmp.Or(last, node.Expires)
	}

	switch {
	case facts.reportErr != nil:
		add(api.ReportUnreadable.Code, "%v", facts.reportErr)
	case report != nil && !fresh:
		add(api.ReportStale.Code, "the agent last reported %s", s.relative(report.Heartbeat))
	case report != nil && !silent && !slices.ContainsFunc(node.Findings, api.Finding.LeavesUnchecked):
		node.State = api.StateHealthy
	}

	// An agent whose node has lost its credential cannot say so, so its last word is checked against the clock.
	expired := !last.IsZero() && last.Before(s.now)
	if expired && !silent && !fresh {
		node.Expires = time.Time{} // a CSR's certificate that the kubelet has evidently replaced
	}
	node.Silent = silent
	s.addDeadline(&node)
	switch {
	case silent && (!expired || !node.ReturnsUntil.IsZero()):
		node.Findings = append(node.Findings, s.offFindings(node, lastHeard)...)
	case expired && (silent || fresh):
		add(api.LastCertificateExpired.Code, "the last certificate that it is known to have had expired %s", s.relative(last))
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

func (s *Snapshot) fresh(report *api.Published) bool {
	return report != nil && s.now.Sub(report.Heartbeat).Abs() <= api.StaleAfter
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
	// A Lease is dated by the node's clock, so it decides only when no controller manager keeps Ready true to life.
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
	finding := newFinding(stuck.cause, "its %s CSR %s %s; it first asked %s", kind, stuck.newest.Name, state, s.relative(stuck.since))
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
	finding := api.Finding{Code: found.Code, Severity: found.Severity, Message: found.Message, Remedy: api.AskTheNode}
	// The catalog's remedy for NotChecked is about the flags of "status", which an agent does not have.
	if kind, known := api.Lookup(api.OfNode, found.Code); known && found.Code != api.NotChecked.Code {
		finding.Remedy = kind.Remedy
	}
	return finding
}
