package diagnosis

import (
	"crypto/x509"
	"fmt"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Trust is what the cluster has told a worker about its CA.
type Trust struct {
	// Announced is nil unless a CA has been extended or rotated. Err is why it could not be read.
	Announced *api.Announcement
	Err       error
	// RetiredUnneeded says that the API server has been verified without the CAs that are announced as retired.
	RetiredUnneeded bool
	// Abandoned are the CA keys that this node has recorded as abandoned, and NewlyAbandoned those that it has yet to record.
	// Announced has no endorsement of any of them.
	Abandoned      ondisk.AbandonedCAs
	NewlyAbandoned []string
}

// FollowsCluster reports whether the node takes its CAs from cluster-info. One that holds a CA's key never does.
func (f *Facts) FollowsCluster() bool {
	return !f.Node.ControlPlane && f.Node.CA == nil && !f.Node.Moved && len(f.Node.Roots) > 0
}

// WithoutRetired returns the CAs that the kubeconfig would keep, or nil if it has none to drop or the
// kubelet's certificate needs one of them. A CA is never dropped in the same step in which its successor
// is adopted: the stored state knows its cluster by the CAs that stay.
func (f *Facts) WithoutRetired() pki.Bundle {
	best, announced := f.Best(), f.Trust.Announced
	if announced == nil || best == nil {
		return nil
	}
	held := f.kubeconfigCAs()
	if kept := held.Without(announced.Retired...); len(kept) < len(held) && pki.IssuerOf(best.Pair.Chain, kept) != nil {
		return kept
	}
	return nil
}

func (f *Facts) kubeconfigCAs() pki.Bundle {
	held, _ := certutil.ParseCertsPEM(f.Node.Kubeconfig.Endpoint.CA) // a lost one is rebuilt with Roots
	return held
}

// follow returns what a list of CAs should become, or nil if it is right.
func (f *Facts) follow(held pki.Bundle) pki.Bundle {
	announced := f.Trust.Announced
	if announced == nil || !f.Server.Reachable() {
		return nil
	}
	wanted := pki.Follow(held, announced.CAs, announced.Endorsements)
	if kept := wanted.Without(announced.Retired...); f.Trust.RetiredUnneeded && kept.HasKeyOf(announced.CAs[0]) {
		wanted = kept
	}
	if wanted.Equal(held) {
		return nil
	}
	return wanted
}

// WantedCAs returns what the kubeconfig should trust after an announcement, or nil if it does.
func (f *Facts) WantedCAs() pki.Bundle { return f.follow(f.kubeconfigCAs()) }

// WantedClientCAs is WantedCAs for a clientCAFile that is the node's ca.crt.
func (f *Facts) WantedClientCAs() pki.Bundle {
	if f.Node.ClientCA.Path != f.Node.CAFile() {
		return nil
	}
	return f.follow(f.Node.ClientCA.Chain)
}

// WantedIssuer returns the CA from which the kubelet should get a new certificate, or nil. One that
// is from none of the cluster's CAs has a signer of its own, and stays.
func (f *Facts) WantedIssuer() *x509.Certificate {
	best, announced := f.Best(), f.Trust.Announced
	if announced == nil || !announced.Reissue || best == nil {
		return nil
	}
	wanted := announced.CAs[0]
	present := pki.IssuerOf(best.Pair.Chain, announced.CAs)
	if present == nil || pki.SameCA(present, wanted) || !pki.Follow(f.Node.Roots, announced.CAs, announced.Endorsements).HasKeyOf(wanted) {
		return nil
	}
	return wanted
}

// TrustReport returns what a worker's Node should say and does not, or nil. It reports only what the running kubelet has loaded.
func (f *Facts) TrustReport() *api.TrustReport {
	if f.Node == nil || f.Trust.Announced == nil || f.Trust.NewlyAbandoned != nil || f.Server.Node.Exists != kube.Yes || f.InUse() == nil ||
		!f.Up() || f.ChangedSinceStart() != "" || f.CheckPending() || f.NameTaken() != nil {
		return nil
	}
	held, forClients := f.kubeconfigCAs(), pki.Bundle(f.Node.ClientCA.Chain)
	report := &api.TrustReport{Serial: f.Trust.Announced.Serial}
	if issuer := pki.IssuerOf(f.InUse().Pair.Chain, held); issuer != nil {
		report.Issuer = pki.KeyHash(issuer)
	}
	// The kubelet checks the API server's requests against its clientCAFile, so a CA counts only if it is there too.
	if slices.ContainsFunc(held, forClients.HasKeyOf) {
		held = slices.DeleteFunc(held, func(ca *x509.Certificate) bool { return !slices.ContainsFunc(forClients, ca.Equal) })
	}
	if report.CAs = api.Held(held); report.Equal(f.Server.Node.Trust) {
		return nil
	}
	return report
}

func (f *Facts) checkTrust(list *findings) {
	if f.ControlPlane.Rotating {
		list.add(api.CARotationUnderWay, "a CA is being rotated")
	}
	if f.Trust.Err != nil {
		list.advise(api.NotChecked, "whether the cluster has a new CA was not checked: "+f.Trust.Err.Error(), "on a control-plane node:  kubeadm-finalize ca status")
	}
	announced := f.Trust.Announced
	if announced == nil {
		return
	}
	switch {
	case f.Node.Assumed:
		finding := api.CAChangePending.Finding(f.Node.Kubeconfig.Path + " lacks the cluster's present CA, and cannot verify the API server without it")
		finding.Severity = api.Error
		list.put(finding)
	case f.WantedCAs() != nil || f.WantedClientCAs() != nil:
		list.add(api.CAChangePending, "the cluster's CAs have changed, and this node is yet to follow")
	case f.WantedIssuer() != nil:
		list.add(api.CAChangePending, "the kubelet's certificate is from a CA that is being replaced")
	case f.Trust.NewlyAbandoned != nil:
		list.add(api.CAChangePending, "the cluster has abandoned a new CA key, and this node is yet to record that")
	}
	trusted := pki.Follow(f.Node.Roots, announced.CAs, announced.Endorsements)
	for _, ca := range announced.CAs {
		if !trusted.HasKeyOf(ca) {
			list.add(api.CANotEndorsed, fmt.Sprintf("cluster-info offers the CA %q, which no key that this node trusts has endorsed, so it is ignored", api.Clip(ca.Subject.CommonName)))
		}
	}
}
