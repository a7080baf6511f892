package status

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// defaultNamespace is where the manifests put the agents.
const defaultNamespace = "kubeadm-finalize"

// listHalts searches every namespace, because kustomize may have moved the agents.
func listHalts(ctx context.Context, c *cluster.Client) ([]turns.Halt, error) {
	named := kube.Named(c.API.CoordinationV1().Leases(metav1.NamespaceAll).List, api.HaltLease)
	var halts []turns.Halt
	err := kube.Each(ctx, named, kube.All, func(lease *coordinationv1.Lease) {
		if lease.Name == api.HaltLease {
			halts = append(halts, turns.HaltOf(lease))
		}
	})
	return halts, err
}

// haltFindings reports the Leases that stop the agents' repairs. It ignores a Lease outside the agents' namespaces,
// because any tenant can create a Lease of that name in their own namespace, where it has no effect.
func (s *Snapshot) haltFindings() []api.Finding {
	var findings []api.Finding
	namespaces := s.agentNamespaces()
	for _, halt := range s.halts {
		if !namespaces.Has(halt.Namespace) {
			continue
		}
		finding := newFinding(api.RepairHalted.Code, "the agents make only urgent repairs, because the repair of %s failed: %s", halt.Node, halt.Reason)
		if len(validation.IsDNS1123Label(halt.Namespace)) == 0 { // the namespace goes into a shell command
			finding.Remedy = fmt.Sprintf("check that node, then let the agents continue:  kubectl -n %s delete lease %s", halt.Namespace, api.HaltLease)
		}
		findings = append(findings, finding)
	}
	return findings
}

// agentNamespaces returns the namespaces that the agents name in their reports, or else the default.
// A stale report counts, since a node whose repair failed may be unable to write another.
func (s *Snapshot) agentNamespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for _, facts := range s.nodes {
		if report := facts.reports.agent; report != nil && ptr.Deref(report.LeaseNamespace, "") != "" {
			namespaces.Insert(*report.LeaseNamespace)
		}
	}
	if namespaces.Len() == 0 {
		namespaces.Insert(defaultNamespace)
	}
	return namespaces
}
