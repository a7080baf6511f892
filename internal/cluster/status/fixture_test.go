package status

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
)

func statusOf(f *testcluster.Fixture) api.ClusterStatus {
	snapshot, err := Observe(f.T.Context(), f.Client(), func(Progress) {})
	f.Must(err)
	return snapshot.Status(Filter{})
}

// summarize gives "code/severity" for each finding.
func summarize(findings []api.Finding) string {
	var all []string
	for _, finding := range findings {
		all = append(all, fmt.Sprintf("%s/%s", finding.Code, finding.Severity))
	}
	return fmt.Sprint(all)
}
