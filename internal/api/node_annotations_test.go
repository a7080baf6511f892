package api

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// patchedNode returns an empty Node after one of the patches in testdata. Released code wrote those, so never edit them.
func patchedNode(t *testing.T, patch string) *corev1.Node {
	t.Helper()
	var node corev1.Node
	data, err := os.ReadFile("testdata/e97c7d6/" + patch)
	if err == nil {
		err = json.Unmarshal(data, &node)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &node
}

func TestTheReleasedNodeReportOpensWhole(t *testing.T) {
	at := time.Date(2026, 12, 25, 9, 0, 0, 0, time.UTC)
	want := &Published{
		NodeReport: NodeReport{
			Rotation: new(true), NotBefore: at.AddDate(0, -1, 0), Expires: at.AddDate(0, 11, 0), NextStartExpires: at.AddDate(0, 3, 0),
			Findings: []ReportedFinding{
				{Code: "KubeconfigNotRotating", Severity: Warning, Message: "kubelet.conf embeds its certificate"},
				{Code: "LayoutAssumed", Severity: Info, Message: "the layout is assumed"},
			},
			LeaseNamespace: new("kubeadm-finalize"),
		},
		Heartbeat: at, staleAfter: StaleAfter, Transition: at.Add(-time.Hour),
	}
	got, err := PublishedOn(patchedNode(t, "node-report.json"))
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Published{})); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestTheReleasedRecoveryAnnotationsOpenWhole(t *testing.T) {
	got := EnrolmentIn(patchedNode(t, "node-recovery.json").Annotations)
	if diff := cmp.Diff(Enrolment{Offered: "ghijkl", Held: "abcdef", Until: "2031-12-24T09:00:00Z"}, got); diff != "" {
		t.Error(diff)
	}
	if until := got.ReturnsUntil(); !until.Equal(time.Date(2031, 12, 24, 9, 0, 0, 0, time.UTC)) {
		t.Errorf("the node returns until %v", until)
	}
}
