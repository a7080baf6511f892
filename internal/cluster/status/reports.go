package status

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// reports holds what a node's agent and its timer have written. Either may be nil.
type reports struct {
	agent, timer *api.Published
	err          error
}

func reportsOn(node *corev1.Node) reports {
	agent, agentErr := api.PublishedOn(node)
	timer, timerErr := api.TimerReportIn(node.Annotations)
	return reports{agent, timer, cmp.Or(agentErr, timerErr)}
}

// at combines the reports that were fresh at that time. It returns nil if neither was.
func (r reports) at(t time.Time) *api.NodeReport {
	switch agent, timer := r.agent.FreshAt(t), r.timer.FreshAt(t); {
	case !agent && !timer:
		return nil
	case !agent:
		return &r.timer.NodeReport
	case !timer:
		return &r.agent.NodeReport
	}
	// The agent looks more often, but only the timer knows what will be renewed.
	both := r.agent.NodeReport
	both.Protected, both.Version = r.timer.Protected, r.timer.Version
	if r.timer.Protected && (r.agent.Worst() == nil || r.timer.Worst() != nil) || r.agent.Limit.Time.IsZero() && r.agent.Worst() == nil {
		both.Limit = r.timer.Limit
	}
	if both.Certificates == nil {
		both.Certificates = r.timer.Certificates
	}
	// The timer also sees things that the agent's pod cannot. They count unless the node has changed since.
	if r.timer.Condition().Status == corev1.ConditionFalse {
		both.Findings = slices.DeleteFunc(slices.Clone(both.Findings), func(f api.ReportedFinding) bool { return f.Code == api.NotChecked.Code })
	}
	if !r.agent.Transition.After(r.timer.Heartbeat) {
		for _, found := range r.timer.Findings {
			if found.Severity != api.Info && !slices.ContainsFunc(both.Findings, func(f api.ReportedFinding) bool { return f.Code == found.Code }) {
				both.Findings = append(slices.Clip(both.Findings), found)
			}
		}
	}
	return &both
}

// last returns the time of the newest report, or zero.
func (r reports) last() (newest time.Time) {
	for _, report := range []*api.Published{r.agent, r.timer} {
		if report != nil && report.Heartbeat.After(newest) {
			newest = report.Heartbeat.UTC()
		}
	}
	return newest
}

// reportFindings say what is wrong with the reports themselves, and with the timer that writes one of them.
// A report is judged at the time seenAt, because a node that is off cannot write another.
func (s *Snapshot) reportFindings(facts nodeFacts, seenAt time.Time) (findings []api.Finding) {
	r := facts.reports
	if r.err != nil {
		findings = append(findings, api.ReportUnreadable.Finding(r.err.Error()))
	}
	if r.agent != nil && !r.agent.FreshAt(seenAt) {
		findings = append(findings, api.ReportStale.Finding("the agent last reported "+s.relative(r.agent.Heartbeat)))
	}
	switch {
	case r.timer == nil:
	case r.timer.FreshAt(seenAt) && r.timer.Protected:
	case !r.timer.Protected:
		finding := api.NodeUnprotected.Finding("the node reported " + s.relative(r.timer.Heartbeat) + " that it is not protected: " + r.timer.Lacking)
		finding.Severity = api.Info
		findings = append(findings, finding)
	case facts.ready != corev1.ConditionUnknown && seenAt.Sub(facts.readySince) > api.TimerGap:
		findings = append(findings, api.NodeUnprotected.Finding("the node is running, but its timer last reported "+s.relative(r.timer.Heartbeat)))
	default:
		finding := api.ReportStale.Finding("the timer last reported " + s.relative(r.timer.Heartbeat))
		finding.Remedy = "to write a report now, on the node:  systemctl start kubeadm-finalize"
		findings = append(findings, finding)
	}
	return findings
}
