package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// TimerReportAnnotation holds the timer's report as JSON. It is not the agent's annotation, so that a timer and an
	// agent on one node never overwrite each other.
	TimerReportAnnotation = Domain + "/timer-report"

	// TimerGap is the longest time between two runs of the timer, including the ten minutes that a run may take.
	TimerGap = 115 * time.Minute
	// TimerHeartbeat is the age from which a run writes a report again although it has not changed.
	TimerHeartbeat = time.Hour
	// TimerStaleAfter allows for a run that just misses TimerHeartbeat, and then for the longest gap.
	TimerStaleAfter = TimerHeartbeat + TimerGap + 5*time.Minute
)

// storedTimerReport has its own time, because the condition and its times may be the agent's.
type storedTimerReport struct {
	Time time.Time `json:"time"` // by the API server's clock
	NodeReport
}

// TimerReportIn returns the timer's report in a Node's annotations, or nil. The node wrote it, so its text is
// untrusted.
func TimerReportIn(annotations map[string]string) (*Published, error) {
	details, annotated := annotations[TimerReportAnnotation]
	if !annotated {
		return nil, nil
	}
	var read storedTimerReport
	err := json.Unmarshal([]byte(details), &read)
	if err == nil && (read.Findings == nil || printable(read.Time).IsZero()) {
		err = errors.New("it has no findings or no time")
	}
	if err != nil {
		return nil, fmt.Errorf("the annotation %s is not a report: %w", TimerReportAnnotation, err)
	}
	return &Published{NodeReport: read.clipped(), Heartbeat: printable(read.Time), staleAfter: TimerStaleAfter}, nil
}

// TimerUpdate is what a run has to tell the cluster about its node.
type TimerUpdate struct {
	NodeReport
	// CannotReturn removes the date until which the node's recovery token lets it rejoin.
	CannotReturn bool
	// Last says that no report will follow. The condition is then removed, because it would never be corrected.
	Last bool
}

// Patch returns the strategic merge patch for nodes/status, or nil if the Node needs no update. The condition is
// left to an agent for as long as one reports.
func (u TimerUpdate) Patch(node *corev1.Node, now time.Time) ([]byte, error) {
	details, err := json.Marshal(storedTimerReport{printable(now), u.clipped()})
	if err != nil {
		return nil, err
	}
	var patch statusPatch
	patch.Metadata.Annotations = map[string]*string{TimerReportAnnotation: new(string(details))}
	previous, _ := TimerReportIn(node.Annotations) // a damaged report is overwritten
	due := previous == nil || !previous.Equivalent(u.NodeReport) || now.Sub(previous.Heartbeat).Abs() >= TimerHeartbeat

	if u.CannotReturn && EnrolmentIn(node.Annotations).Until != "" {
		patch.Metadata.Annotations[untilAnnotation], due = nil, true
	}
	if agent, _ := PublishedOn(node); !agent.FreshAt(now) {
		present := ConditionOf(node, ConditionType)
		condition := conditionPatch{NodeCondition: u.conditionAfter(present, now)}
		if u.Last {
			condition.Directive = "delete"
		}
		// The condition's time is the only date of an agent's report, so an old report must go with its condition.
		patch.Metadata.Annotations[ReportAnnotation], patch.Status.Conditions = nil, []conditionPatch{condition}
		due = due || agent != nil || u.Last != (present == nil)
	}
	if !due {
		return nil, nil
	}
	return json.Marshal(patch)
}
