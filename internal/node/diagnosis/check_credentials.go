package diagnosis

import (
	"cmp"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// kindOf maps each problem with a client certificate to the finding that reports it.
var kindOf = map[Usability]api.Kind{
	Doubtful:      api.UnknownIssuer,
	Disputed:      api.ClockSkew,
	Early:         api.CertificateNotYetValid,
	Future:        api.CertificateNotYetValid,
	Expired:       api.CertificateExpired,
	Rejected:      api.CertificateRejected,
	WrongIdentity: api.WrongIdentity,
	Unreadable:    api.CertificateUnreadable,
}

func (f *Facts) checkCredentials(list *findings) {
	kubeconfig, store := &f.Node.Kubeconfig, &f.Node.Store
	next := f.CredentialStep()
	if f.lacksSource() {
		list.put(f.NoSource())
	}
	check := func(found *ondisk.Credential) {
		if kind, bad := kindOf[f.Usability(found.Pair)]; bad {
			list.advise(kind, f.Describe(found), next)
		}
	}

	switch {
	case kubeconfig.Err != nil:
		list.advise(api.KubeconfigUnusable, kubeconfig.Err.Error(), next)
	case kubeconfig.Form == ondisk.Foreign:
		list.advise(api.KubeconfigUnusable, kubeconfig.Credential.Err.Error(), next)
	default:
		check(&kubeconfig.Credential)
	}
	if stored := f.storeSource(false); stored != nil {
		check(stored)
	} else if f.Kubelet.Rotation && store.CurrentFile.Exists() {
		check(&store.Current)
	}
	if other := f.OtherStartFault(); other != nil || f.NextStart().Exit != nil {
		list.advise(api.NextStartFails, f.StartFault().Error(), cmp.Or(remedy.Of(other), next))
	}

	if !f.Kubelet.Rotation {
		if f.StoreDead() && kubeconfig.Form != ondisk.Pointer {
			list.add(api.StoreLeftover, "kubelet certificate rotation is off, and "+f.Describe(&store.Current))
		}
		return
	}
	if kubeconfig.Form == ondisk.Embedded || kubeconfig.Form == ondisk.Files {
		list.add(api.KubeconfigNotRotating, fmt.Sprintf("kubelet certificate rotation is on, but %s does not point at %s", kubeconfig.Path, store.Current.Path))
	}
	if obstacle := store.Obstacle(); obstacle != nil {
		list.add(api.StoreNotSymlink, obstacle.Path+" is not a symbolic link")
	}
}

// NoSource returns the finding for a node that needs a certificate and has no way to get one.
func (f *Facts) NoSource() api.Finding {
	message := "this node cannot get a new certificate by itself"
	switch ca := f.Node.CA; {
	case ca != nil && ca.ExpiredAt(f.ServerNow()):
		message += fmt.Sprintf("; the CA in %s has expired", f.Node.PKIDir)
	case ca != nil:
		message += fmt.Sprintf("; the CA key in %s does not belong to the cluster's CA", f.Node.PKIDir)
	case f.Node.CAKeyDamaged():
		message += "; " + f.Node.CAErr.Error()
	}
	if f.Server.AcceptsBootstrap == kube.No {
		message += fmt.Sprintf("; the API server rejects the credential in %s", f.Node.Bootstrap.Path)
	}
	if fault := f.RecoveryFault(); fault != nil {
		message += "; " + fault.Error()
	}
	finding := api.NoCertificateSource.Finding(message)
	finding.Remedy = f.completeStep(finding.Remedy)
	if repairStep := remedy.Of(f.Node.CAErr); repairStep != "" && f.Node.CAKeyDamaged() {
		finding.Remedy = repairStep + "\nalternatively, " + finding.Remedy
	}
	return finding
}

func (f *Facts) checkRenewal(list *findings) {
	best := f.Best()
	if best == nil {
		return
	}
	if f.Server.CanRenew == kube.No && (f.Kubelet.Rotation || f.LocalCA() == nil) {
		list.add(api.CannotRenew, "the cluster does not approve this node's CSRs automatically")
	}
	if !f.Kubelet.Rotation && f.RenewBefore >= best.Pair.Lifetime() {
		list.add(api.RenewBeforeTooLong, fmt.Sprintf("--renew-before is %s, but the certificate's whole lifetime is only %s", span(f.RenewBefore), span(best.Pair.Lifetime())))
	}
	if f.Reverted() && f.Ledger.Replaced.RolledBack {
		list.advise(api.ChangeReverted, fmt.Sprintf("\"kubeadm-finalize rollback\" has undone the last change to %s", f.Node.Kubeconfig.Path),
			"to make that change again:  kubeadm-finalize run")
	} else if f.Reverted() {
		list.add(api.ChangeReverted, fmt.Sprintf("the last change to %s has been reverted by another tool or by a person", f.Node.Kubeconfig.Path))
	}

	used := f.NextStart().Credential
	if used == nil || !f.Usability(used.Pair).MayWork() {
		used = best
	}
	if !f.Due(used.Pair) {
		return
	}
	if f.Kubelet.Rotation {
		list.add(api.RotationOverdue, f.DescribeOverdue(used))
	} else {
		list.add(api.RenewalDue, "kubelet certificate rotation is off, and "+f.Describe(used))
	}
	if hold := f.Hold(best.Pair); hold != "" && f.Due(best.Pair) {
		list.add(api.RenewalHeld, "renewal of the certificate is postponed: "+hold)
	}
}
