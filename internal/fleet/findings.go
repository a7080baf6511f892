package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// What only the view of the whole cluster can find. The agents add the findings of "status".
const (
	codeRotationNotAuthorized  diagnosis.Code = "RotationNotAuthorized"
	codeBootstrapNotAuthorized diagnosis.Code = "BootstrapNotAuthorized"
	codeControllerManagerDown  diagnosis.Code = "ControllerManagerDown"
	codeCSRNotApproved         diagnosis.Code = "CSRNotApproved"
	codeCSRNotSigned           diagnosis.Code = "CSRNotSigned"
	codeCSRDenied              diagnosis.Code = "CSRDenied"
	codeServingCSRNotApproved  diagnosis.Code = "ServingCSRNotApproved"
	codeRepairHalted           diagnosis.Code = "RepairHalted"
	codeRepairHaltUnconfirmed  diagnosis.Code = "RepairHaltUnconfirmed"
	codePermissionMissing      diagnosis.Code = "PermissionMissing"
	codeLastCertificateExpired diagnosis.Code = "LastCertificateExpired"
	codeNodeSilent             diagnosis.Code = "NodeSilent"
	codeReportStale            diagnosis.Code = "ReportStale"
	codeReportUnreadable       diagnosis.Code = "ReportUnreadable"
)

const (
	askTheNode  = "on the node:  kubeadm-finalize status"
	askTheAgent = "look at the node's agent:  " + listAgents
	listAgents  = "kubectl get pods -A -o wide -l app.kubernetes.io/name=kubeadm-finalize"
)

var catalog = map[diagnosis.Code]diagnosis.Finding{
	codeRotationNotAuthorized:  {Severity: diagnosis.Error, Remedy: "kubeadm-finalize cluster repair"},
	codeBootstrapNotAuthorized: {Severity: diagnosis.Warning, Remedy: "unless you approve new nodes by hand on purpose:  kubeadm-finalize cluster repair"},
	codeControllerManagerDown: {Severity: diagnosis.Error, Remedy: "read its log on a control-plane node; " +
		"if its certificate has expired, there:  kubeadm-finalize run --renew-control-plane"},
	codeCSRNotApproved: {Severity: diagnosis.Error, Remedy: "make the approver look again:  kubeadm-finalize cluster repair\n" +
		"if they stay, check that kube-controller-manager runs, and that its --controllers includes csrapproving"},
	codeCSRNotSigned: {Severity: diagnosis.Error, Remedy: "check kube-controller-manager's --cluster-signing-* flags and its log\n" +
		"with an external CA it has no key; then, on each node:  kubeadm-finalize certs request"},
	codeCSRDenied: {Severity: diagnosis.Error, Remedy: "find out who denies them, and why:  kubectl describe csr NAME"},
	codeServingCSRNotApproved: {Severity: diagnosis.Warning, Remedy: "Kubernetes has no approver for these: " +
		"install one, turn serverTLSBootstrap off, or check each and then:  kubectl certificate approve NAME"},
	codeRepairHalted:           {Severity: diagnosis.Error, Remedy: "look at that node, then delete the Lease " + HaltLease},
	codeRepairHaltUnconfirmed:  {Severity: diagnosis.Info, Remedy: "it halts only agents in its own namespace; see where yours run:  " + listAgents},
	codePermissionMissing:      {Severity: diagnosis.Warning, Remedy: "ask for the ClusterRole in manifests/cluster-status-role.yaml"},
	codeLastCertificateExpired: {Severity: diagnosis.Error, Remedy: askTheNode},
	codeNodeSilent:             {Severity: diagnosis.Warning, Remedy: "a kubelet that is off cannot rotate; " + askTheNode},
	codeReportStale:            {Severity: diagnosis.Info, Remedy: askTheAgent},
	codeReportUnreadable:       {Severity: diagnosis.Info, Remedy: askTheAgent},
}

func newFinding(code diagnosis.Code, format string, args ...any) diagnosis.Finding {
	finding := catalog[code]
	finding.Code, finding.Message = code, fmt.Sprintf(format, args...)
	return finding
}

// rank counts a severity that it does not know, from a newer agent, as a warning.
func rank(f diagnosis.Finding) int {
	switch f.Severity {
	case diagnosis.Error:
		return 2
	case diagnosis.Info:
		return 0
	}
	return 1
}

// reportedFinding takes the remedy from our own catalog: a node must not be able to suggest commands to an administrator.
func reportedFinding(found ReportedFinding) diagnosis.Finding {
	finding := diagnosis.Finding{Code: found.Code, Severity: found.Severity, Message: found.Message, Remedy: askTheNode}
	if i := slices.IndexFunc(diagnosis.Catalog, func(kind diagnosis.Kind) bool { return kind.Code == found.Code }); i >= 0 {
		finding.Remedy = diagnosis.Catalog[i].Remedy
	}
	return finding
}

func sortFindings(findings []diagnosis.Finding) {
	slices.SortStableFunc(findings, func(a, b diagnosis.Finding) int { return cmp.Compare(rank(b), rank(a)) })
}
