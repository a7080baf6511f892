package metrics

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

func TestCluster(t *testing.T) {
	suspended := api.RecoverySuspended.Finding("")
	var text strings.Builder
	err := Cluster(&text, api.ClusterStatus{Time: time.Unix(1, 0), Findings: []api.Finding{suspended, suspended}, Nodes: []api.ClusterNode{
		{Name: "off", State: api.StateWarning, Silent: true, Expires: time.Unix(2, 0), Reported: time.Unix(3, 0), ReturnsUntil: time.Unix(4, 0)},
		{Name: "on\n", State: api.StateUnknown},
	}})
	const want = `finding{code="RecoverySuspended",severity="warning"} 1
last_check_timestamp_seconds 1
node_certificate_expiration_timestamp_seconds{node="off"} 2
node_deadline_timestamp_seconds{node="off"} 4
node_last_report_timestamp_seconds{node="off"} 3
node_protected{node="off"} 0
node_protected{node="on\\n"} 0
node_returns_until_timestamp_seconds{node="off"} 4
node_silent{node="off"} 1
node_silent{node="on\\n"} 0
node_state{node="off",state="warning"} 1
node_state{node="on\\n",state="unknown"} 1
safe_until_known 0
`
	got := regexp.MustCompile(`(?m)^#.*\n|^kubeadm_finalize_cluster_`).ReplaceAllString(text.String(), "")
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}
