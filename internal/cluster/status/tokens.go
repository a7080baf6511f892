package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// tokenFacts is read only in a cluster that has enabled recovery.
type tokenFacts struct {
	whole         sets.Set[string] // nil if the tokens' objects could not be read
	policyMissing bool
	err           error
}

func observeTokens(ctx context.Context, c *cluster.Client) (facts tokenFacts) {
	var policyErr error
	facts.policyMissing, policyErr = recovery.PolicyMissing(ctx, c)
	facts.whole, facts.err = recovery.WholeTokens(ctx, c)
	facts.err = cmp.Or(facts.err, policyErr)
	return facts
}

// tokenDeleted reports whether the node believes that it holds a token, which is known to be gone.
func (s *Snapshot) tokenDeleted(facts nodeFacts) bool {
	return !facts.returnsUntil.IsZero() && s.tokens.whole != nil && !s.tokens.whole.Has(facts.enrolment.Held)
}

// guardFindings are about the protections around the recovery tokens.
func (s *Snapshot) guardFindings() (findings []api.Finding) {
	if s.tokens.policyMissing {
		findings = append(findings, api.RecoveryPolicyMissing.Finding("the admission policy that limits recovery tokens to client certificates is missing, or its binding is"))
	}
	if s.tokens.err != nil {
		findings = append(findings, api.ClusterNotChecked.Finding("could not check that the recovery tokens and their admission policy exist: "+s.tokens.err.Error()))
	}
	var foreign []api.Finding
	for key, series := range s.requests {
		if !key.Foreign {
			continue
		}
		requests := slices.DeleteFunc(series.Open(), func(r cluster.Request) bool { return r.State == kube.CSRDenied || r.State == kube.CSRFailed })
		if len(requests) == 0 {
			continue
		}
		// One finding for each token is enough, however many CSRs a thief creates. The worst CSR is named.
		request := requests[max(0, slices.IndexFunc(requests, func(r cluster.Request) bool { return r.State != kube.CSRPending }))]
		revoke := "kubeadm-finalize cluster recovery revoke " + remedy.Quote(key.Node)
		finding := api.ForeignCSR.Finding(fmt.Sprintf("the recovery token of %s has created the CSR %s, which is not for that node's client certificate, so the token has probably been stolen", key.Node, request.Name))
		finding.Remedy = "do not approve the CSR; deny it:  kubectl certificate deny -- " + remedy.Quote(request.Name) + "\nthen revoke the token:  " + revoke
		if request.State != kube.CSRPending {
			finding.Message += "; somebody has approved that CSR"
			finding.Remedy = "revoke the token:  " + revoke + "\nonly a CA rotation ends a certificate that was issued:  kubeadm-finalize ca rotate start --help"
		}
		foreign = append(foreign, finding)
	}
	slices.SortFunc(foreign, func(a, b api.Finding) int { return cmp.Compare(a.Message, b.Message) })
	return append(findings, foreign...)
}
