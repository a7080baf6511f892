package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	// Domain is the prefix of our annotations.
	Domain = "kubeadm-finalize.github.io"

	// ConditionType is true on a Node whose kubelet credential needs action.
	ConditionType corev1.NodeConditionType = "KubeletCredentialProblem"
	// ReportAnnotation holds the agent's NodeReport as JSON. An incompatible format must use a different key.
	ReportAnnotation = Domain + "/report"

	// Heartbeat is how often an agent publishes a report that has not changed.
	Heartbeat = 30 * time.Minute
	// StaleAfter is the age at which a report is stale. It allows for one lost heartbeat.
	StaleAfter = 2*Heartbeat + 15*time.Minute

	// Every watcher of Nodes receives the report, so it is kept small.
	maxTextLength = 600
	maxFindings   = 12
	// maxCertificates is twice what a control-plane node has.
	maxCertificates = 50
)

// NodeReport is what an agent or a timer knows about its node. What cannot be determined is left out.
type NodeReport struct {
	Rotation         *bool             `json:"rotation,omitempty"`
	NotBefore        time.Time         `json:"notBefore,omitzero"` // of the certificate in use
	Expires          time.Time         `json:"expires,omitzero"`
	NextStartExpires time.Time         `json:"nextStartExpires,omitzero"`
	Findings         []ReportedFinding `json:"findings"` // Worst first
	// Certificates has the expiry of every other certificate and CA on the node, by its name in the metrics.
	Certificates map[string]time.Time `json:"certificates,omitempty"`
	// Limit is the node's first expiry that nothing will renew. It is zero if that is not known.
	Limit   Limit  `json:"limit,omitzero"`
	Version string `json:"version,omitempty"` // of kubeadm-finalize

	// Protected is set only by the timer, because an agent cannot see the units. Lacking says why it is false.
	Protected bool   `json:"protected,omitempty"`
	Lacking   string `json:"lacking,omitempty"`

	// LeaseNamespace is the namespace of the Leases with which agents take turns and stop repairs. It is empty if the
	// agent only reports, and nil if the agent's version does not have this field.
	LeaseNamespace *string `json:"leaseNamespace,omitempty"`
}

// ReportedFinding is a finding without its remedy.
type ReportedFinding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
}

// Published is a report that has been read from a Node.
type Published struct {
	NodeReport
	Heartbeat time.Time
	// Transition is when the status of an agent's condition last changed.
	Transition time.Time
	staleAfter time.Duration
}

// FreshAt reports whether the report's writer was still reporting at that time. It is false for nil.
func (p *Published) FreshAt(t time.Time) bool {
	return p != nil && t.Sub(p.Heartbeat).Abs() <= p.staleAfter
}

// Equivalent reports whether two reports are the same apart from their messages, which change with time ("in 3 days").
func (r NodeReport) Equivalent(other NodeReport) bool {
	r, other = r.clipped(), other.clipped()
	return ptr.Equal(r.Rotation, other.Rotation) && ptr.Equal(r.LeaseNamespace, other.LeaseNamespace) &&
		r.Version == other.Version && r.Protected == other.Protected && r.Lacking == other.Lacking &&
		r.Limit == other.Limit && maps.EqualFunc(r.Certificates, other.Certificates, time.Time.Equal) &&
		r.Expires.Equal(other.Expires) && r.NextStartExpires.Equal(other.NextStartExpires) &&
		slices.EqualFunc(r.Findings, other.Findings, func(a, b ReportedFinding) bool {
			return a.Code == b.Code && a.Severity == b.Severity
		})
}

// Condition sums the report up for kubectl and for tools that watch conditions.
func (r NodeReport) Condition() corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type: ConditionType, Status: corev1.ConditionFalse,
		Reason: "CredentialHealthy", Message: "the kubelet's credential needs no action",
	}
	if worst := r.clipped().Worst(); worst != nil {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, string(worst.Code), worst.Message
	} else if unchecked := r.clipped().first(Finding.LeavesUnchecked); unchecked != nil {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionUnknown, string(unchecked.Code), unchecked.Message
	}
	return condition
}

// Patch returns the strategic merge patch for nodes/status that writes the report's condition
// and annotation in one step. Previous may be nil.
func (r NodeReport) Patch(previous *Published, now time.Time) ([]byte, error) {
	details, err := json.Marshal(r.clipped())
	if err != nil {
		return nil, err
	}
	var before *corev1.NodeCondition
	if previous != nil {
		before = &corev1.NodeCondition{Status: previous.Condition().Status, LastTransitionTime: metav1.NewTime(previous.Transition)}
	}
	var patch statusPatch
	patch.Metadata.Annotations = map[string]*string{ReportAnnotation: new(string(details))}
	patch.Status.Conditions = []conditionPatch{{NodeCondition: r.conditionAfter(before, now)}}
	return json.Marshal(patch)
}

// statusPatch is not a corev1.Node, whose empty fields would overwrite the kubelet's. A nil annotation is removed.
type statusPatch struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Status struct {
		Conditions []conditionPatch `json:"conditions"`
	} `json:"status,omitzero"`
}

type conditionPatch struct {
	corev1.NodeCondition
	Directive string `json:"$patch,omitempty"`
}

// conditionAfter returns the condition with its times. Before may be nil.
func (r NodeReport) conditionAfter(before *corev1.NodeCondition, now time.Time) corev1.NodeCondition {
	condition := r.Condition()
	condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	if before != nil && before.Status == condition.Status {
		condition.LastTransitionTime = before.LastTransitionTime
	}
	return condition
}

// PublishedOn returns the agent's report that a Node carries, or nil. The node wrote it, so its text is untrusted.
func PublishedOn(node *corev1.Node) (*Published, error) {
	details, annotated := node.Annotations[ReportAnnotation]
	condition := ConditionOf(node, ConditionType)
	if !annotated || condition == nil {
		return nil, nil
	}
	var read NodeReport
	if err := json.Unmarshal([]byte(details), &read); err != nil {
		return nil, fmt.Errorf("the annotation %s is not a report: %w", ReportAnnotation, err)
	}
	// Only True is compared, because the condition of a node that was not checked may be either False or Unknown.
	if read.Findings == nil || (read.Worst() != nil) != (condition.Status == corev1.ConditionTrue) {
		return nil, errors.New("the annotation " + ReportAnnotation + " does not match the condition " + string(ConditionType))
	}
	return &Published{read.clipped(), condition.LastHeartbeatTime.Time, condition.LastTransitionTime.Time, StaleAfter}, nil
}

// Worst returns the first finding that needs action, or nil.
func (r NodeReport) Worst() *ReportedFinding { return r.first(Finding.NeedsAction) }

func (r NodeReport) first(matches func(Finding) bool) *ReportedFinding {
	for _, found := range r.Findings {
		if matches(Finding{Code: found.Code, Severity: found.Severity}) {
			return &found
		}
	}
	return nil
}

func (r NodeReport) clipped() NodeReport {
	findings := make([]ReportedFinding, min(len(r.Findings), maxFindings))
	for i, found := range r.Findings[:len(findings)] {
		findings[i] = ReportedFinding{
			Code(Clip(string(found.Code))), Severity(Clip(string(found.Severity))), Clip(found.Message),
		}
	}
	r.Findings, r.Version, r.Lacking = findings, Clip(r.Version), Clip(r.Lacking)
	r.NotBefore, r.Expires, r.NextStartExpires = printable(r.NotBefore), printable(r.Expires), printable(r.NextStartExpires)
	r.Limit = Limit{printable(r.Limit.Time), LimitCause(Clip(string(r.Limit.Cause))), Clip(r.Limit.Certificate), Clip(r.Limit.File)}
	if all := r.Certificates; all != nil {
		r.Certificates = map[string]time.Time{}
		for _, name := range slices.Sorted(maps.Keys(all))[:min(len(all), maxCertificates)] {
			r.Certificates[Clip(name)] = printable(all[name])
		}
	}
	return r
}

// printable returns the time in UTC and whole seconds, or zero if JSON cannot hold it. Otherwise one node's report could
// break the output for the whole cluster.
func printable(t time.Time) time.Time {
	if t = t.UTC().Truncate(time.Second); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// ConditionOf returns a condition of the Node, or nil.
func ConditionOf(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == kind {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// HaltLease names the Lease, in the agents' namespace, that stops every agent from repairing while it exists.
const HaltLease = "kubeadm-finalize-halt"
