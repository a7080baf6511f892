package fleet

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

func TestPublishKeepsTheKubeletsConditionsAndDatesTransitions(t *testing.T) {
	f := newFixture(t)
	f.node("w1", "True", 0)
	var previous *Published
	for i, step := range []struct {
		report         NodeReport
		status, reason string
		since          int
	}{
		{lasting(day, aNote), "False", "CredentialHealthy", 0},
		{lasting(day, aWarning), "True", "Due", 1},
		{lasting(day, anError, aWarning), "True", "Broken", 1},
		{lasting(day), "False", "CredentialHealthy", 3},
	} {
		patch, err := step.report.Patch(previous, now.Add(time.Duration(i)*time.Hour))
		f.must(err)
		node, err := f.CoreV1().Nodes().PatchStatus(t.Context(), "w1", patch)
		f.must(err)
		got := conditionOf(node, ConditionType)
		if string(got.Status) != step.status || got.Reason != step.reason ||
			!got.LastTransitionTime.Equal(new(metav1.NewTime(now.Add(time.Duration(step.since)*time.Hour)))) {
			t.Errorf("step %d: the condition is %+v, want %+v", i, got, step)
		}
		if len(node.Status.Conditions) != 2 {
			t.Errorf("step %d: the conditions are %+v, want Ready and ours", i, node.Status.Conditions)
		}
		previous, err = PublishedOn(node)
		f.must(err)
		if !previous.Equivalent(step.report) {
			t.Errorf("step %d: read back %+v", i, previous)
		}
	}
}

func TestOnlyWordingIsNoChange(t *testing.T) {
	for name, edit := range map[string]func(*NodeReport){
		"wording":    func(r *NodeReport) { r.Findings[0].Message = "it is due in 2 days" },
		"severity":   func(r *NodeReport) { r.Findings[0].Severity = diagnosis.Error },
		"code":       func(r *NodeReport) { r.Findings[0].Code = "Other" },
		"expiry":     func(r *NodeReport) { r.Expires = now },
		"next start": func(r *NodeReport) { r.NextStartExpires = now },
		"rotation":   func(r *NodeReport) { r.Rotation = new(false) },
	} {
		edited := lasting(day, aWarning)
		edit(&edited)
		if got := edited.Equivalent(lasting(day, aWarning)); got != (name == "wording") {
			t.Errorf("after a change of %s, Equivalent is %t", name, got)
		}
	}
}

func TestAReportStaysSmall(t *testing.T) {
	long := ReportedFinding{Code: "Long", Severity: diagnosis.Error, Message: strings.Repeat("é", 1e5)}
	report := lasting(day, slices.Repeat([]ReportedFinding{long}, 100)...)
	published := report.clipped()
	patch, err := report.Patch(nil, now)
	if err != nil || len(patch) > 20_000 || !utf8.ValidString(published.Findings[0].Message) || !published.Equivalent(report) {
		t.Errorf("got a patch of %d bytes, error %v, message %q", len(patch), err, published.Findings[0].Message)
	}
}
