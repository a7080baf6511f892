package status

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestPublishKeepsTheKubeletsConditionsAndDatesTransitions(t *testing.T) {
	f := testcluster.New(t)
	f.Node("w1", "True", 0)
	var previous *api.Published
	for i, step := range []struct {
		report         api.NodeReport
		status, reason string
		since          int
	}{
		{testcluster.Lasting(testpki.Day, aNote), "False", "CredentialHealthy", 0},
		{testcluster.Lasting(testpki.Day, aWarning), "True", "Due", 1},
		{testcluster.Lasting(testpki.Day, anError, aWarning), "True", "Broken", 1},
		{testcluster.Lasting(testpki.Day), "False", "CredentialHealthy", 3},
	} {
		patch, err := step.report.Patch(previous, testcluster.Now.Add(time.Duration(i)*time.Hour))
		f.Must(err)
		node, err := f.CoreV1().Nodes().PatchStatus(t.Context(), "w1", patch)
		f.Must(err)
		got := api.ConditionOf(node, api.ConditionType)
		if string(got.Status) != step.status || got.Reason != step.reason ||
			!got.LastTransitionTime.Equal(new(metav1.NewTime(testcluster.Now.Add(time.Duration(step.since)*time.Hour)))) {
			t.Errorf("step %d: the condition is %+v, want %+v", i, got, step)
		}
		if len(node.Status.Conditions) != 2 {
			t.Errorf("step %d: the conditions are %+v, want Ready and ours", i, node.Status.Conditions)
		}
		previous, err = api.PublishedOn(node)
		f.Must(err)
		if !previous.Equivalent(step.report) {
			t.Errorf("step %d: read back %+v", i, previous)
		}
	}
}

func TestOnlyWordingIsNoChange(t *testing.T) {
	for name, edit := range map[string]func(*api.NodeReport){
		"wording":    func(r *api.NodeReport) { r.Findings[0].Message = "it is due in 2 days" },
		"severity":   func(r *api.NodeReport) { r.Findings[0].Severity = api.Error },
		"code":       func(r *api.NodeReport) { r.Findings[0].Code = "Other" },
		"expiry":     func(r *api.NodeReport) { r.Expires = testcluster.Now },
		"next start": func(r *api.NodeReport) { r.NextStartExpires = testcluster.Now },
		"rotation":   func(r *api.NodeReport) { r.Rotation = new(false) },
	} {
		edited := testcluster.Lasting(testpki.Day, aWarning)
		edit(&edited)
		if got := edited.Equivalent(testcluster.Lasting(testpki.Day, aWarning)); got != (name == "wording") {
			t.Errorf("after a change of %s, Equivalent is %t", name, got)
		}
	}
}

func TestAReportStaysSmall(t *testing.T) {
	long := api.ReportedFinding{Code: "Long", Severity: api.Error, Message: strings.Repeat("é", 1e5)}
	report := testcluster.Lasting(testpki.Day, slices.Repeat([]api.ReportedFinding{long}, 100)...)
	patch, err := report.Patch(nil, testcluster.Now)
	var node corev1.Node
	if err := errors.Join(err, json.Unmarshal(patch, &node)); err != nil {
		t.Fatal(err)
	}
	published, err := api.PublishedOn(&node)
	if err != nil || len(patch) > 20_000 || !utf8.ValidString(published.Findings[0].Message) || !published.Equivalent(report) {
		t.Errorf("got a patch of %d bytes, error %v, message %q", len(patch), err, published.Findings[0].Message)
	}
}
