package fleet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// silentAfter is well past the 10 s in which a kubelet renews its Lease.
const silentAfter = time.Minute

func (s *Snapshot) nodeStatus(name string, backlog backlog) NodeStatus {
	facts := s.nodes[name]
	node := NodeStatus{Name: name, State: StateUnknown, Findings: []diagnosis.Finding{}}
	add := func(code diagnosis.Code, format string, args ...any) {
		node.Findings = append(node.Findings, newFinding(code, format, args...))
	}
	lastHeard, silent := s.silence(name)

	report, fresh := facts.published, s.fresh(facts.published)
	if report != nil {
		node.Reported = report.Heartbeat.UTC()
	}
	// An old report still describes a node that has been gone ever since.
	if fresh || report != nil && silent && lastHeard.Sub(report.Heartbeat) <= staleAfter {
		node.Rotation, node.Expires, node.NextStartExpires = report.Rotation, report.Expires, report.NextStartExpires
		for _, found := range report.Findings {
			node.Findings = append(node.Findings, reportedFinding(found))
		}
	}
	if node.Expires.IsZero() {
		node.Expires = s.requests[requestKey{node: name}].expiry()
	}

	switch {
	case facts.reportErr != nil:
		add(codeReportUnreadable, "%v", facts.reportErr)
	case report != nil && !fresh:
		add(codeReportStale, "the agent last reported %s", s.relative(report.Heartbeat))
	case report != nil && !silent:
		node.State = StateHealthy
	}

	// An agent whose node has lost its credential cannot say so, so its last word is checked against the clock.
	expired := !node.Expires.IsZero() && node.Expires.Before(s.now)
	switch {
	case expired && (silent || fresh):
		add(codeLastCertificateExpired, "the last certificate that it is known to have had expired %s", s.relative(node.Expires))
	case silent && lastHeard.IsZero():
		add(codeNodeSilent, "the kubelet has never reported")
	case silent:
		add(codeNodeSilent, "the kubelet was last heard from %s", s.relative(lastHeard))
	case expired:
		node.Expires = time.Time{} // a CSR's certificate that the kubelet has evidently replaced
	}

	for _, serving := range []bool{false, true} {
		if stuck, ok := backlog[requestKey{name, serving}]; ok {
			node.Findings = append(node.Findings, s.stuckFinding(stuck, serving))
		}
	}
	sortFindings(node.Findings)
	if slices.ContainsFunc(node.Findings, diagnosis.Finding.NeedsAction) {
		node.State = StateWarning
		if node.Findings[0].Severity == diagnosis.Error {
			node.State = StateError
		}
	}
	return node
}

func (s *Snapshot) fresh(report *Published) bool {
	return report != nil && s.now.Sub(report.Heartbeat).Abs() <= staleAfter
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

func (s *Snapshot) stuckFinding(stuck stuckSeries, serving bool) diagnosis.Finding {
	state := map[kube.CSRState]string{
		kube.CSRPending:  "is Pending",
		kube.CSRApproved: "is approved but not signed",
		kube.CSRDenied:   "was denied",
		kube.CSRFailed:   "could not be signed",
	}[stuck.newest.state]
	kind := "client"
	if serving {
		kind = "serving"
	}
	finding := newFinding(stuck.cause, "its %s CSR %s %s; it first asked %s", kind, stuck.newest.name, state, s.relative(stuck.since))
	if stuck.newest.reason != "" {
		finding.Message += fmt.Sprintf(" (%s)", clip(stuck.newest.reason))
	}
	if serving {
		finding.Severity = diagnosis.Warning // the node stays in the cluster
	}
	return finding
}

func (s *Snapshot) relative(t time.Time) string { return relative(t, s.now) }

// relative formats a time as kubectl does ages.
func relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}
