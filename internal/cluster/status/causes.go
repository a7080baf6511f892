package status

import (
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// clusterFindings reports each cause once, together with the CSRs that it blocks.
func (s *Snapshot) clusterFindings(backlog backlog) []api.Finding {
	var findings []api.Finding
	piles := backlog.piles()
	add := func(code api.Code, known bool, format string, args ...any) {
		pile, holdsUp := piles[code]
		if !known && !holdsUp {
			return
		}
		finding := newFinding(code, format, args...)
		switch {
		case holdsUp:
			finding.Message += ": " + pile.String()
			if !known && !pile.hasClient {
				finding.Severity = api.Warning
			}
		case code == api.BootstrapNotAuthorized.Code:
			finding.Severity = api.Info // kubeadm's manual offers this as hardening
		}
		findings = append(findings, finding)
	}
	add(api.RotationNotAuthorized.Code, s.access.RotationRefused, "no binding allows the nodes' renewal CSRs to be approved, so no kubelet can rotate its certificate")
	add(api.BootstrapNotAuthorized.Code, s.access.BootstrapRefused, "no binding lets bootstrap tokens get a certificate, so nodes cannot join or bootstrap again without manual approval")
	add(api.ControllerManagerDown.Code, s.controller.down, "the controller manager, which approves and signs CSRs, last renewed its Lease %s", s.relative(s.controller.renewed))
	add(api.CSRNotApproved.Code, false, "client CSRs stay Pending, and no missing binding or stopped controller manager was found to explain it")
	add(api.CSRNotSigned.Code, false, "CSRs are approved but not signed")
	add(api.CSRDenied.Code, false, "CSRs were denied")
	add(api.ServingCSRNotApproved.Code, false, "nothing approves serving CSRs, which kubectl logs and exec depend on")

	add(api.ControlPlaneHalted.Code, s.turn.Halt(s.now) != "", "the control-plane nodes have stopped renewing their certificates, because %s", s.turn.Halt(s.now))
	if s.anyHoldsToken() {
		add(api.RecoverySuspended.Code, s.access.RecoveryHazard != nil, "recovery tokens are turned off, because %v", s.access.RecoveryHazard)
		add(api.RecoverySuspended.Code, s.access.RecoveryRefused && s.access.RecoveryHazard == nil, "no recovery token works, because the ClusterRoleBinding %s is missing", api.RecoveringGroup)
	}
	if s.recoveryErr != nil {
		finding := api.RecoveryTokenMissing.Finding("no worker can be given a recovery token, because " + s.recoveryErr.Error())
		finding.Remedy = remedy.Of(s.recoveryErr)
		findings = append(findings, finding)
	}
	findings = slices.Concat(findings, s.haltFindings(), s.connections, s.guardFindings())
	add(api.PermissionMissing.Code, len(s.lacking) > 0, "this report is incomplete, because you do not have permission to: %s", strings.Join(s.lacking, "; "))
	if s.adminRefused && len(s.lacking) > 0 {
		findings[len(findings)-1].Remedy = cluster.UseSuperAdmin
	}
	api.SortFindings(findings)
	return append([]api.Finding{}, findings...) // never null in JSON
}
