package fleet

import (
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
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

	findings = append(findings, s.haltFindings()...)
	add(codePermissionMissing, len(s.lacking) > 0, "this report is incomplete, because you may not: %s", strings.Join(s.lacking, "; "))
	sortFindings(findings)
	return findings
}
