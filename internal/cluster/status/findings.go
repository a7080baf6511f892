package status

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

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
