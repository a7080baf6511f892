package status

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Filter picks the nodes that are shown, and that count towards the exit code. The zero value picks all.
type Filter struct {
	Names    []string
	Selector labels.Selector
	// ExpiringWithin keeps only the nodes that expire within this time, or whose expiry is unknown.
	ExpiringWithin time.Duration
}

// Check returns an error if the filter cannot be applied: the Nodes' labels cannot be read, or a named Node does not
// exist.
func (s *Snapshot) Check(filter Filter) error {
	if filter.Selector != nil && s.nodes == nil {
		return remedy.With(errors.New("the selector cannot be applied, because you do not have permission to list nodes"), api.PermissionMissing.Remedy)
	}
	known := s.knownNodes()
	for _, name := range filter.Names {
		if _, exists := known[name]; !exists {
			return remedy.With(fmt.Errorf("there is no Node %q", name), "to list the Nodes:  kubeadm-finalize cluster status -o name")
		}
	}
	return nil
}

func (f Filter) picks(node api.ClusterNode, nodeLabels labels.Set, now time.Time) bool {
	return (len(f.Names) == 0 || slices.Contains(f.Names, node.Name)) &&
		(f.Selector == nil || f.Selector.Matches(nodeLabels)) &&
		(f.ExpiringWithin == 0 || node.Deadline().Before(now.Add(f.ExpiringWithin)))
}
