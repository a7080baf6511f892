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

// Trust is what a worker has read about the cluster's CAs in the cluster-info ConfigMap.
type Trust struct {
	// Announced is the list of CAs in cluster-info. It is nil unless a CA has been extended or rotated. Err is the
	// error from reading it.
	Announced *api.Announcement
	Err       error
	// RetiredUnneeded means that the API server's certificate was verified without the CAs that cluster-info lists as
	// retired.
	RetiredUnneeded bool
	// A node must never start to trust a CA key that the cluster has abandoned. Recorded holds such keys that this
	// node has recorded, and NewlyAbandoned those that it has not recorded yet. The cross-signed certificates for all
	// of these keys have been removed from Announced.
	Recorded       ondisk.CAKeys
	NewlyAbandoned []string
	// NewlyAdopted are the cross-signed keys that this node trusts or is about to trust, and has not recorded yet.
	NewlyAdopted []string
	// OldTokens is filled in only during a change of sa.key.
	OldTokens ondisk.OldTokens
}

// FollowsCluster reports whether the node takes its CAs from cluster-info. Only a worker does, and only if it has no CA
// key, already trusts a CA, and the operator has not given a new server or CA for this run.
func (f *Facts) FollowsCluster() bool {
	return !f.Node.ControlPlane && f.Node.CA == nil && !f.Node.Moved && len(f.Node.Roots) > 0
}

// WithoutRetired returns the kubeconfig's CAs without the retired ones. It returns nil if none is retired, or if the
// kubelet's certificate still needs a retired CA.
//
// Do not add new CAs from cluster-info to the result. An update must keep a CA that the kubeconfig had before, because
// the ledger recognizes the cluster by that CA. To ensure this, Facts.follow drops retired CAs only after the survey
// has verified the API server with this result alone (see Trust.RetiredUnneeded).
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
	// The error can be ignored: a lost kubeconfig has no CAs to update, and is rebuilt from Node.Roots.
	held, _ := certutil.ParseCertsPEM(f.Node.Kubeconfig.Endpoint.CA)
	return held
}

// follow returns what a list of CAs should become according to cluster-info. It returns nil if the list needs no
// change, if Trust.Announced is nil, or if the API server is not reachable.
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

// WantedCAs returns the CAs that the kubeconfig should trust according to cluster-info, or nil if it needs no change.
func (f *Facts) WantedCAs() pki.Bundle { return f.follow(f.kubeconfigCAs()) }

// WantedClientCAs is like WantedCAs, but for the kubelet's clientCAFile. It returns nil unless that file is the node's
// ca.crt. The file loses the old CA a stage earlier than the kubeconfig, from which it can get that CA back.
func (f *Facts) WantedClientCAs() pki.Bundle {
	announced, held := f.Trust.Announced, pki.Bundle(f.Node.ClientCA.Chain)
	if f.Node.ClientCA.Path != f.Node.CAFile() || announced == nil || !f.Server.Reachable() {
		return nil
	}
	wanted := slices.Clone(held)
	for _, ca := range f.kubeconfigCAs() {
		if announced.ForClients().HasKeyOf(ca) && !held.HasKeyOf(ca) && slices.ContainsFunc(held, f.kubeconfigCAs().HasKeyOf) {
			wanted = append(wanted, ca)
		}
	}
	if followed := f.follow(wanted); followed != nil {
		wanted = followed
	}
	if wanted.HasKeyOf(announced.CAs[0]) && announced.Stage == api.StageRetire {
		wanted = slices.DeleteFunc(wanted, announced.CAs[1:].HasKeyOf)
	}
	if wanted.Equal(held) {
		return nil
	}
	return wanted
}

// WantedIssuer returns the CA from which the kubelet should get a new certificate, or nil. A certificate that none of
// the cluster's CAs has signed comes from a separate signer, and is left alone.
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

// servingIssuer returns the common name of the CA that has signed the kubelet's serving certificate, or "" unless the
// kubelet has requested that certificate from the cluster.
func (f *Facts) servingIssuer() string {
	if serving := f.Node.Serving; serving.Source == ondisk.Requested && serving.Cert() != nil {
		return serving.Cert().Issuer.CommonName
	}
	return ""
}

// ServingIsBehind reports whether the kubelet's serving certificate is from a CA that a rotation replaces or has
// replaced. The kubelet itself would keep that certificate until it is due. On a control-plane node that is in a
// rotation, the stages take care of the certificate.
func (f *Facts) ServingIsBehind() bool {
	return !f.ControlPlane.Rotating && f.Announcement().Replaces(f.servingIssuer())
}

// TrustReport returns the report of trusted CAs to write to a worker's Node, or nil if there is nothing to write. It
// also returns nil if the running kubelet may not have loaded the files on disk, if an abandoned CA key has not been
// recorded yet, or if another machine uses the node's name.
func (f *Facts) TrustReport() *api.TrustReport {
	if f.Node == nil || f.Trust.Announced == nil || f.Trust.NewlyAbandoned != nil || f.Server.Node.Exists != kube.Yes || f.InUse() == nil ||
		!f.Up() || f.ChangedSinceStart() != "" || f.CheckPending() || f.NameTaken() != nil {
		return nil
	}
	held, forClients := f.kubeconfigCAs(), pki.Bundle(f.Node.ClientCA.Chain)
	announced := f.Trust.Announced
	report := &api.TrustReport{Serial: announced.Serial, BootID: f.Server.Node.BootID}
	report.OtherCAs = api.OtherCAs(slices.Concat(slices.DeleteFunc(slices.Clone(held), announced.ForServers().HasKeyOf),
		slices.DeleteFunc(slices.Clone(forClients), announced.ForClients().HasKeyOf)))
	if announced.UnderWay() {
		report.Tokens = f.TokenReport(f.TokenChange(), f.Trust.OldTokens, f.Server.Node.Trust)
	}
	if issuer := pki.IssuerOf(f.InUse().Pair.Chain, held); issuer != nil {
		report.Issuer = pki.KeyHash(issuer)
	}
	report.ServingIssuer = f.servingIssuer()
	// The kubelet authenticates the API server's requests with its clientCAFile, so a CA counts as trusted only if
	// that file has it too. This rule is skipped if the file has none of the keys of the kubeconfig's CAs.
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
		list.advise(api.NotChecked, "could not check whether the cluster has a new CA: "+f.Trust.Err.Error(), "to see the cluster's CAs, on a control-plane node:  kubeadm-finalize ca status")
	}
	if f.ServingIsBehind() {
		list.advise(api.ServingCertificateUnusable, fmt.Sprintf("the kubelet's serving certificate is from %q, and the cluster now signs with another CA", api.Clip(f.servingIssuer())),
			"to request a new certificate, and to install it once it is approved:  kubeadm-finalize run\nif the cluster has no approver for serving CSRs, check and approve the request:  kubectl get csr")
	}
	if f.StartedBefore(f.TokenChange()) {
		list.add(api.CAChangePending, "the cluster has replaced sa.key, and the kubelet has not been restarted to get new tokens for its pods")
	}
	if err := f.Trust.OldTokens.Err; err != nil {
		list.advise(api.NotChecked, "could not check whether the pods have new tokens: "+err.Error(), "make that file readable, then:  kubeadm-finalize run")
	}
	announced := f.Trust.Announced
	if announced == nil {
		return
	}
	switch {
	case f.Node.Assumed:
		finding := api.CAChangePending.Finding(f.Node.Kubeconfig.Path + " does not contain the cluster's current CA, and cannot verify the API server without it")
		finding.Severity = api.Error
		list.put(finding)
	case f.WantedCAs() != nil || f.WantedClientCAs() != nil:
		list.add(api.CAChangePending, "the cluster's CAs have changed, and this node has not been updated yet")
	case f.WantedIssuer() != nil:
		list.add(api.CAChangePending, "the kubelet's certificate is from a CA that is being replaced")
	case f.Trust.NewlyAbandoned != nil:
		list.add(api.CAChangePending, "the cluster has abandoned a CA key, and this node has not yet recorded that it must never trust that key")
	}
	trusted := pki.Follow(f.Node.Roots, announced.CAs, announced.Endorsements)
	for _, ca := range announced.CAs {
		// After a leak, the old CA is listed for a while although it is retired.
		if leaked := announced.AfterLeak && ca != announced.CAs[0] && !announced.ForServers().HasKeyOf(ca); !trusted.HasKeyOf(ca) && !leaked {
			list.add(api.CANotEndorsed, fmt.Sprintf("cluster-info lists the CA %q, but this node ignores it, because no CA that this node trusts has cross-signed it", api.Clip(ca.Subject.CommonName)))
		}
	}
}

// SigningKey returns the key hash of the CA that signs for the cluster, as far as this node knows, or "".
func (f *Facts) SigningKey() string {
	cas := f.Node.Roots
	if f.Trust.Announced != nil {
		cas = f.Trust.Announced.CAs
	}
	if len(cas) == 0 {
		return ""
	}
	return pki.KeyHash(cas[0])
}
