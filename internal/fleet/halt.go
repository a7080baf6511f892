package fleet

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// HaltLease names the Lease, in the agents' namespace, that stops every agent from repairing while it exists.
const HaltLease = "kubeadm-finalize-halt"

const (
	haltReasonAnnotation = domain + "/reason"
	// defaultNamespace is where the manifests put the agents.
	defaultNamespace = "kubeadm-finalize"
)

// Halt says whose repair failed, and why.
type Halt struct{ Namespace, Node, Reason string }

// Lease returns the object that records the halt. It has no duration: only an operator ends it.
func (h Halt) Lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: HaltLease, Namespace: h.Namespace,
			Annotations: map[string]string{haltReasonAnnotation: clip(h.Reason)},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &h.Node},
	}
}

// listHalts searches every namespace, because kustomize may have moved the agents.
func (c *Client) listHalts(ctx context.Context) ([]Halt, error) {
	named := func(ctx context.Context, options metav1.ListOptions) (*coordinationv1.LeaseList, error) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, HaltLease).String()
		return c.api.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, options)
	}
	var halts []Halt
	err := kube.Each(ctx, named, kube.All, func(lease *coordinationv1.Lease) {
		if lease.Name == HaltLease {
			halts = append(halts, Halt{
				Namespace: lease.Namespace,
				Node:      clip(ptr.Deref(lease.Spec.HolderIdentity, "")),
				Reason:    clip(lease.Annotations[haltReasonAnnotation]),
			})
		}
	})
	return halts, err
}

// haltFindings reports every Lease of the halt's name. Any tenant can create one in a namespace of
// their own, so it is an error only if the Nodes, which a tenant cannot write to, bear it out.
// The others are still listed, without their text, so that a real halt never goes unseen.
func (s *Snapshot) haltFindings() []diagnosis.Finding {
	var findings []diagnosis.Finding
	var unconfirmed []string
	namespaces := s.agentNamespaces()
	for _, halt := range s.halts {
		if !namespaces.Has(halt.Namespace) && !s.oldAgentInTrouble(halt.Node) {
			unconfirmed = append(unconfirmed, halt.Namespace)
			continue
		}
		finding := newFinding(codeRepairHalted, "the agents have stopped repairing, because the repair of %s failed: %s", halt.Node, halt.Reason)
		if len(validation.IsDNS1123Label(halt.Namespace)) == 0 { // it is about to stand in a shell command
			finding.Remedy = fmt.Sprintf("look at that node, then resume:  kubectl -n %s delete lease %s", halt.Namespace, HaltLease)
		}
		findings = append(findings, finding)
	}
	if len(unconfirmed) > 0 {
		findings = append(findings, newFinding(codeRepairHaltUnconfirmed,
			"there is a Lease %s where no agent is known to take turns: in %s", HaltLease, someOf(unconfirmed, "namespace")))
	}
	return findings
}

// agentNamespaces returns the namespaces that the agents name in their reports, or else the default.
// A stale report counts, since a node whose repair failed may be unable to write another.
func (s *Snapshot) agentNamespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for _, facts := range s.nodes {
		if report := facts.published; report != nil && ptr.Deref(report.LeaseNamespace, "") != "" {
			namespaces.Insert(*report.LeaseNamespace)
		}
	}
	if namespaces.Len() == 0 {
		namespaces.Insert(defaultNamespace)
	}
	return namespaces
}

// oldAgentInTrouble is the evidence that is left when an agent is too old to name its namespace:
// the node looks as it would after a failed repair, with a problem to report or unable to report.
func (s *Snapshot) oldAgentInTrouble(node string) bool {
	report := s.nodes[node].published
	return report != nil && report.LeaseNamespace == nil && (report.worst() != nil || !s.fresh(report))
}
