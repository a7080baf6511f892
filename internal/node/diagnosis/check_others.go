package diagnosis

import (
	"crypto/x509"
	"fmt"
	"slices"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// OtherCertificates lists every certificate on the node but the kubelet's client certificate. Each
// member of a bundle has its own entry, and so has each CA that a kubeconfig embeds.
func (f *Facts) OtherCertificates() []pki.Examined {
	var all []pki.Examined
	if f.Node != nil {
		kubeconfig := &f.Node.Kubeconfig
		all = slices.Concat([]pki.Examined{f.Node.Serving.Examined}, f.Node.ClientCA.Members(),
			pki.Copy(constants.KubeletKubeConfigFileName, kubeconfig.Path, kubeconfig.EmbeddedCAs()).Members())
	}
	for _, leaf := range f.ControlPlane.Leaves {
		if f.leafFlaw(leaf) == pki.NoFlaw && leaf.Issuer == nil {
			leaf.TrustFile = "" // its peers trust another CA
		}
		all = append(append(all, leaf.Examined), pki.Copy(leaf.Name, leaf.Path, leaf.CACopy).Members()...)
	}
	for _, ca := range f.ControlPlane.CAs {
		all = append(all, ca.Members()...)
	}
	return slices.DeleteFunc(all, func(found pki.Examined) bool { return found.Missing() || found.Cert() == nil && found.Err == nil })
}

// OtherStartFault returns why the kubelet would exit over its flags, swap, or a certificate file that is not its client
// credential, with the next step, or nil. A copy of a node's disk need not hold those files.
func (f *Facts) OtherStartFault() error {
	serving, clientCA := f.Node.Serving, f.Node.ClientCA
	switch {
	case f.Kubelet.Refusal != nil:
		return f.Kubelet.Refusal
	case !f.HasKubelet():
	case f.Node.ClientCALost():
		next := "do not restart the kubelet; first restore " + api.Line(clientCA.Path) + " from a backup or another node"
		if f.Node.ClientCAIsACopy() {
			next = ""
		}
		return remedy.With(fmt.Errorf("its authentication.x509.clientCAFile, %s, is unusable: %w", clientCA.Path, clientCA.Err), next)
	case serving.Fatal != nil:
		return remedy.With(serving.Fatal, "do not restart the kubelet; first "+f.renewServing())
	}
	return nil
}

func (f *Facts) renewServing() string {
	switch f.Node.Serving.Source {
	case ondisk.Configured:
		return "replace the files that the kubelet's tlsCertFile and tlsPrivateKeyFile name"
	case ondisk.Requested:
		if f.Node.Serving.Fatal != nil {
			return "have it ask for a new one:  rm " + remedy.Quote(f.Node.Serving.Path)
		}
		return "check and approve the kubelet's serving CSR, or install an approver such as postfinance's kubelet-csr-approver:  kubectl get csr"
	}
	if cert := f.Node.Serving.Cert(); cert != nil && !pki.MadeByKubelet(cert) {
		return "have its issuer renew " + api.Line(f.Node.Serving.Path)
	}
	return api.ServingCertificateUnusable.Remedy
}

func (f *Facts) checkOthers(list *findings) {
	now, serving := f.ServerNow(), f.Node.Serving
	if cert := serving.Cert(); cert != nil && serving.Fatal == nil {
		// A kubelet that requests its certificate renews it by nine tenths of its life.
		selfSigned := serving.Source == ondisk.SelfSigned && pki.MadeByKubelet(cert)
		expiring := pki.LifeOf(cert).Urgent(now.Add(-rotationGrace)) && !selfSigned
		if flaw := serving.Judge(now); flaw != pki.NoFlaw || expiring {
			finding := api.ServingCertificateUnusable.Finding("the kubelet's serving certificate " + f.describeFlaw(serving.Examined, flaw))
			if finding.Remedy = f.renewServing(); selfSigned {
				finding.Severity = api.Info
			}
			list.put(finding)
		}
	}
	if process := f.Kubelet.Process; serving.Source == ondisk.Requested && serving.Missing() && process != nil && f.Now.Sub(process.StartedAt) > rotationGrace {
		list.advise(api.ServingCertificateUnusable, "serverTLSBootstrap is on, and the kubelet has no serving certificate, so kubectl logs and exec fail", f.renewServing())
	}
	if f.Node.StaleCAs != nil {
		list.put(f.staleCopy(f.Node.Kubeconfig.Path, f.Node.StaleCAs, f.Node.GoodCAFile, api.CACopyStale.Remedy))
	}

	f.checkClientCA(list)
	for _, path := range f.ExposedKeys {
		list.advise(api.KeyExposed, "every user of this node may read the private key in "+path,
			"make sure that the program which reads it runs as its owner or group, then:  chmod o-rwx "+remedy.Quote(path))
	}

	// A stale copy has its finding already.
	var bundles []pki.Examined
	if f.Node.BetterClientCA() == nil {
		bundles = append(bundles, f.Node.ClientCA)
	}
	if f.Node.StaleCAs == nil {
		bundles = append(bundles, pki.Examined{Path: f.Node.Kubeconfig.Path, Chain: f.Node.Kubeconfig.EmbeddedCAs()})
	}
	for _, ca := range f.ControlPlane.CAs {
		if ca.Judge(now) == pki.Unreadable {
			list.advise(api.ControlPlaneUnusable, ca.Err.Error(), restoreFile)
		}
		bundles = append(bundles, ca.Examined)
	}
	for _, bundle := range bundles {
		f.checkBundle(list, bundle)
	}
}

// checkClientCA judges a worker's ca.crt, against which the kubelet checks the API server's requests.
func (f *Facts) checkClientCA(list *findings) {
	files, best := f.Node, f.Best()
	if !files.ClientCAIsACopy() || files.ClientCA.Cert() == nil {
		return
	}
	if files.BetterClientCA() != nil {
		list.put(f.staleCopy(files.ClientCA.Path, files.ClientCA.Chain, files.Kubeconfig.Path, api.CACopyStale.Remedy))
	}
	// It is the file that is wrong only if the API server has borne out both the kubeconfig's CA and the node's issuer.
	accepted := best != nil && f.Server.Accepts[best.Pair.Fingerprint()] == kube.Yes
	if accepted && !files.Moved && pki.IssuerOf(best.Pair.Chain, files.Roots) != nil && pki.IssuerOf(best.Pair.Chain, files.ClientCA.Chain) == nil {
		list.add(api.ClientCAWrong, files.ClientCA.Path+" is not the cluster's CA, so the kubelet is likely to refuse the API server")
	}
}

// dependsOn reports whether the CA has signed the kubelet's certificate, or one of the control plane.
func (f *Facts) dependsOn(ca *x509.Certificate, bundle pki.Examined) bool {
	best := f.Best()
	return best != nil && ca.Equal(pki.IssuerOf(best.Pair.Chain, bundle.Chain)) ||
		slices.ContainsFunc(f.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool { return ca.Equal(leaf.Issuer) })
}

// checkBundle judges the CA that lasts longest, and any other from which a certificate of this node
// is. An old one that is merely left in the bundle harms nothing here, and is only info.
func (f *Facts) checkBundle(list *findings, bundle pki.Examined) {
	now := f.ServerNow()
	for _, member := range bundle.Members() {
		ca := member.Cert()
		if ca == nil || ca.Equal(pki.LastToExpire(f.Node.Roots)) { // checkServer has judged that one
			continue
		}
		kind, message := api.CAExpiring, fmt.Sprintf("the CA %q in %s %s", ca.Subject.CommonName, bundle.Path, f.describeEnd(ca.NotAfter))
		switch flaw := member.Judge(now); {
		case flaw == pki.Expired:
			kind = api.CAExpired
		case flaw == pki.NotYetValid:
			kind, message = api.CANotYetValid, "the CA in "+member.Explain(flaw)
		case ca.NotAfter.Sub(now) >= caWarning:
			continue
		}
		finding := kind.Finding(message)
		if _, stale := pki.Refresh(member.Chain, f.Node.Roots); !f.dependsOn(ca, bundle) && ca != pki.LastToExpire(bundle.Chain) {
			finding.Severity, finding.Remedy = api.Info, "no certificate on this node depends on it; take it out of the bundle once no other does"
		} else if stale {
			finding.Remedy = "the CA has been extended, so copy ca.crt from a control-plane node to " + api.Line(bundle.Path)
		}
		list.put(finding)
	}
}

func (f *Facts) staleCopy(path string, embedded []*x509.Certificate, goodFile, next string) api.Finding {
	end := pki.LastToExpire(embedded).NotAfter
	finding := api.CACopyStale.Finding(fmt.Sprintf("the copy of the CA in %s %s, and %s has a later one", path, f.describeEnd(end), goodFile))
	if finding.Remedy = next; f.ServerNow().Before(end) {
		finding.Severity = api.Warning
	}
	return finding
}

// describeFlaw names the file first. Without a flaw it says when the certificate expires.
func (f *Facts) describeFlaw(found pki.Examined, flaw pki.Flaw) string {
	if text := found.Explain(flaw); text != "" {
		return text
	}
	return found.Path + " " + f.describeEnd(found.NotAfter())
}
