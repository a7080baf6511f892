package fleet

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
)

// clusterFindings names each cause once, with the CSRs that it holds up.
func (s *Snapshot) clusterFindings(backlog backlog) []diagnosis.Finding {
	findings, piles := []diagnosis.Finding{}, backlog.piles()
	add := func(code diagnosis.Code, known bool, format string, args ...any) {
		pile, holdsUp := piles[code]
		if !known && !holdsUp {
			return
		}
		finding := newFinding(code, format, args...)
		switch {
		case holdsUp:
			finding.Message += ": " + pile.String()
			if !known && !pile.hasClient {
				finding.Severity = diagnosis.Warning
			}
		case code == codeBootstrapNotAuthorized:
			finding.Severity = diagnosis.Info // kubeadm's manual offers this as hardening
		}
		findings = append(findings, finding)
	}
	add(codeRotationNotAuthorized, s.access.rotationRefused, "no binding lets nodes have their renewals approved, so no kubelet can rotate")
	add(codeBootstrapNotAuthorized, s.access.bootstrapRefused, "no binding lets bootstrap tokens get a certificate, so nodes cannot join or rebootstrap by themselves")
	add(codeControllerManagerDown, s.controller.down, "the controller manager, which approves and signs CSRs, last renewed its Lease %s", s.relative(s.controller.renewed))
	add(codeCSRNotApproved, false, "client CSRs stay Pending, and no missing binding or stopped controller manager was found to explain it")
	add(codeCSRNotSigned, false, "CSRs are approved but not signed")
	add(codeCSRDenied, false, "CSRs were denied")
	add(codeServingCSRNotApproved, false, "nothing approves serving CSRs, which kubectl logs and exec depend on")

	if s.halt != nil {
		finding := newFinding(codeRepairHalted, "the agents have stopped repairing, because the repair of %s failed: %s", s.halt.Node, clip(s.halt.Reason))
		if len(validation.IsDNS1123Label(s.halt.Namespace)) == 0 { // it is about to stand in a shell command
			finding.Remedy = fmt.Sprintf("look at that node, then resume:  kubectl -n %s delete lease %s", s.halt.Namespace, HaltLease)
		}
		findings = append(findings, finding)
	}
	add(codePermissionMissing, len(s.lacking) > 0, "this report is incomplete, because you may not: %s", strings.Join(s.lacking, "; "))
	sortFindings(findings)
	return findings
}
