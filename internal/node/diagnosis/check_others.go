package diagnosis

import (
	"crypto/x509"
	"fmt"
	"slices"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// OtherCertificates lists every certificate on the node except the kubelet's client certificate. Each certificate in a
// bundle has its own entry, and so does each CA embedded in a kubeconfig.
func (f *Facts) OtherCertificates() []pki.Examined {
	var all []pki.Examined
	if f.Node != nil {
		kubeconfig := &f.Node.Kubeconfig
		all = slices.Concat([]pki.Examined{f.Node.Serving.Examined}, f.Node.ClientCA.Members(),
			pki.Copy(constants.KubeletKubeConfigFileName, kubeconfig.Path, kubeconfig.EmbeddedCAs()).Members())
	}
	for _, leaf := range f.ControlPlane.Leaves {
		if f.leafFlaw(leaf) == pki.NoFlaw && leaf.Issuer == nil {
			leaf.TrustFile = "" // leafFlaw has accepted another issuer, so do not check against this file
		}
		all = append(append(all, leaf.Examined), pki.Copy(leaf.Name, leaf.Path, leaf.CACopy).Members()...)
	}
	for _, ca := range f.ControlPlane.CAs {
		all = append(all, ca.Members()...)
	}
	return slices.DeleteFunc(all, func(found pki.Examined) bool { return found.Missing() || found.Cert() == nil && found.Err == nil })
}

// OtherStartFault returns an error with a next step if the kubelet would exit for a reason other than its client
// credential: its flags, swap, its client CA or its serving certificate.
func (f *Facts) OtherStartFault() error {
	serving, clientCA := f.Node.Serving, f.Node.ClientCA
	switch {
	case f.Kubelet.Refusal != nil:
		return f.Kubelet.Refusal
	case !f.HasKubelet(): // a copy of a node's disk may not include these files
	case f.Node.ClientCALost():
		next := "do not restart the kubelet; first restore " + api.Line(clientCA.Path) + " from a backup or another node"
		if f.Node.ClientCAIsACopy() {
			next = ""
		}
		return remedy.With(fmt.Errorf("the kubelet's authentication.x509.clientCAFile, %s, is unusable: %w", clientCA.Path, clientCA.Err), next)
	case serving.Fatal != nil:
		return remedy.With(serving.Fatal, "do not restart the kubelet; first "+f.renewServing())
	}
	return nil
}

// renewServing returns the next step for replacing the kubelet's serving certificate, which depends on where it came
// from.
func (f *Facts) renewServing() string {
	switch f.Node.Serving.Source {
	case ondisk.Configured:
		return "replace the files named by the kubelet's tlsCertFile and tlsPrivateKeyFile settings"
	case ondisk.Requested:
		if f.Node.Serving.Fatal != nil {
			return "remove the serving certificate, so that the kubelet requests a new one:  rm " + remedy.Quote(f.Node.Serving.Path)
		}
		return "check and approve the kubelet's serving CSR, or install an approver such as postfinance's kubelet-csr-approver:  kubectl get csr"
	}
	if cert := f.Node.Serving.Cert(); cert != nil && !pki.MadeByKubelet(cert) {
		return "ask the issuer of the certificate to renew " + api.Line(f.Node.Serving.Path)
	}
	return api.ServingCertificateUnusable.Remedy
}

func (f *Facts) checkOthers(list *findings) {
	now, serving := f.ServerNow(), f.Node.Serving
	if cert := serving.Cert(); cert != nil && serving.Fatal == nil {
		// Warn in the last 10% of the lifetime: a kubelet that requests its certificate should have renewed it by then.
		// A certificate that the kubelet signed itself gets no such warning.
		selfSigned := serving.Source == ondisk.SelfSigned && pki.MadeByKubelet(cert)
		expiring := pki.LifeOf(cert).Urgent(now.Add(-rotationGrace)) && !selfSigned
		if flaw := serving.Judge(now); flaw != pki.NoFlaw || expiring {
			finding := api.ServingCertificateUnusable.Finding("the kubelet's serving certificate " + f.describeFlaw(serving.Examined, flaw))
			finding.Remedy = f.renewServing()
			if selfSigned {
				finding.Severity = api.Info
			}
			list.put(finding)
		}
	}
	if process := f.Kubelet.Process; serving.Source == ondisk.Requested && serving.Missing() && process != nil && f.Now.Sub(process.StartedAt) > rotationGrace {
		list.advise(api.ServingCertificateUnusable, "serverTLSBootstrap is on, but the kubelet has no serving certificate, so kubectl logs and exec fail", f.renewServing())
	}
	if f.Node.StaleCAs != nil {
		list.put(f.staleCopy(f.Node.Kubeconfig.Path, f.Node.StaleCAs, f.Node.GoodCAFile, api.CACopyStale.Remedy))
	}

	f.checkClientCA(list)
	for _, path := range f.ExposedKeys {
		list.advise(api.KeyExposed, "every user of this node can read the private key in "+path,
			"make sure that the program that needs the key runs as the file's owner or group, then:  chmod o-rwx "+remedy.Quote(path))
	}

	// Skip outdated copies of the CA, which have already been reported.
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

// checkClientCA checks a worker's ca.crt, which the kubelet uses to authenticate requests from the API server.
func (f *Facts) checkClientCA(list *findings) {
	files, accepted := f.Node, f.Accepted()
	if !files.ClientCAIsACopy() || files.ClientCA.Cert() == nil {
		return
	}
	if files.BetterClientCA() != nil {
		list.put(f.staleCopy(files.ClientCA.Path, files.ClientCA.Chain, files.Kubeconfig.Path, api.CACopyStale.Remedy))
	}
	// Report the file only if it lacks a CA that is known to be the cluster's. That CA is among the kubeconfig's CAs,
	// and has signed a certificate that the API server accepts. Skip this if the operator gave a new server or CA.
	if accepted != nil && !files.Moved && pki.IssuerOf(accepted.Pair.Chain, files.Roots) != nil && pki.IssuerOf(accepted.Pair.Chain, files.ClientCA.Chain) == nil {
		list.add(api.ClientCAWrong, files.ClientCA.Path+" is not the cluster's CA, so the kubelet is likely to reject requests from the API server")
	}
}

// dependsOn reports whether the CA signed the kubelet's certificate or a control-plane certificate.
func (f *Facts) dependsOn(ca *x509.Certificate, bundle pki.Examined) bool {
	best := f.Best()
	return best != nil && ca.Equal(pki.IssuerOf(best.Pair.Chain, bundle.Chain)) ||
		slices.ContainsFunc(f.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool { return ca.Equal(leaf.Issuer) })
}

// checkBundle checks the dates of the CAs in a bundle. The CA that expires last, and any CA that signed a certificate
// on this node, get findings of normal severity. This node does not need the other CAs, so their findings have the
// severity info.
func (f *Facts) checkBundle(list *findings, bundle pki.Examined) {
	now := f.ServerNow()
	for _, member := range bundle.Members() {
		ca := member.Cert()
		if ca == nil || ca.Equal(pki.LastToExpire(f.Node.Roots)) { // checkServer reports on this CA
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
			finding.Severity, finding.Remedy = api.Info, "remove this CA from the bundle once no other node needs it; no certificate on this node depends on it"
		} else if stale {
			finding.Remedy = "the CA has been extended, so copy ca.crt from a control-plane node to " + api.Line(bundle.Path)
		}
		list.put(finding)
	}
}

// staleCopy returns the finding for an outdated copy of the CA. It is only a warning until the copy expires.
func (f *Facts) staleCopy(path string, embedded []*x509.Certificate, goodFile, next string) api.Finding {
	end := pki.LastToExpire(embedded).NotAfter
	finding := api.CACopyStale.Finding(fmt.Sprintf("the copy of the CA in %s %s, and %s has a version that expires later", path, f.describeEnd(end), goodFile))
	finding.Remedy = next
	if f.ServerNow().Before(end) {
		finding.Severity = api.Warning
	}
	return finding
}

// describeFlaw says what is wrong with a certificate, starting with the file's name. If nothing is wrong, it says when
// the certificate expires.
func (f *Facts) describeFlaw(found pki.Examined, flaw pki.Flaw) string {
	if text := found.Explain(flaw); text != "" {
		return text
	}
	return found.Path + " " + f.describeEnd(found.NotAfter())
}
