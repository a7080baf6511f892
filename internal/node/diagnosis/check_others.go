package diagnosis

import (
	"crypto/x509"
	"fmt"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// OtherCertificates lists every certificate on the node but the kubelet's client certificate. Each
// member of a bundle has its own entry, and so has each CA that a kubeconfig embeds.
func (f *Facts) OtherCertificates() []pki.Examined {
	var all []pki.Examined
	add := func(found pki.Examined) {
		if !found.Missing() && (found.Cert() != nil || found.Err != nil) {
			all = append(all, found)
		}
	}
	addBundle := func(bundle pki.Examined) {
		if bundle.Cert() == nil {
			add(bundle)
		}
		for i, ca := range bundle.Chain {
			member := pki.Examined{Name: bundle.Name, Path: bundle.Path, Chain: []*x509.Certificate{ca}}
			if i > 0 {
				member.Name += fmt.Sprint("/", i+1)
			}
			add(member)
		}
	}

	kubeconfig := &f.Node.Kubeconfig
	add(f.Node.Serving.Examined)
	addBundle(f.Node.ClientCA)
	addBundle(pki.Examined{Name: constants.KubeletKubeConfigFileName + "/ca", Path: kubeconfig.Path, Chain: kubeconfig.EmbeddedCAs()})
	for _, leaf := range f.ControlPlane.Leaves {
		if f.judgeLeaf(leaf) == pki.NoFlaw && leaf.Issuer == nil {
			leaf.TrustFile = ""
		}
		add(leaf.Examined)
		addBundle(pki.Examined{Name: leaf.Name + "/ca", Path: leaf.Path, Chain: leaf.CACopy})
	}
	for _, ca := range f.ControlPlane.CAs {
		addBundle(ca.Examined)
	}
	return all
}

// OtherStartFault returns why the kubelet would exit over a certificate file that is not its client
// credential, with the next step, or nil. A copy of a node's disk need not hold those files.
func (f *Facts) OtherStartFault() error {
	serving, clientCA := f.Node.Serving, f.Node.ClientCA
	switch {
	case !f.HasKubelet():
	case clientCA.Err != nil && clientCA.Unchecked() == nil:
		return remedy.With(fmt.Errorf("its authentication.x509.clientCAFile, %s, is unusable: %w", clientCA.Path, clientCA.Err),
			"do not restart the kubelet; first copy /etc/kubernetes/pki/ca.crt from another node to "+api.Line(clientCA.Path))
	case serving.Fatal != nil:
		return remedy.With(serving.Fatal, "do not restart the kubelet; first:  "+f.renewServing())
	}
	return nil
}

func (f *Facts) renewServing() string {
	switch f.Node.Serving.Source {
	case ondisk.Configured:
		return "replace the files that the kubelet's tlsCertFile and tlsPrivateKeyFile name"
	case ondisk.Requested:
		if f.Node.Serving.Fatal != nil {
			return "remove " + api.Line(f.Node.Serving.Path)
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
	if f.Node.StaleCAs != nil {
		list.put(f.staleCopy(f.Node.Kubeconfig.Path, f.Node.StaleCAs, f.Node.GoodCAFile, api.CACopyStale.Remedy))
	}

	bundles := []pki.Examined{f.Node.ClientCA}
	for _, ca := range f.ControlPlane.CAs {
		if ca.Judge(now) == pki.Unreadable {
			list.advise(api.ControlPlaneUnusable, ca.Err.Error(), "restore that file from a backup or another control-plane node")
		}
		bundles = append(bundles, ca.Examined)
	}
	for _, bundle := range bundles {
		f.checkBundle(list, bundle)
	}
}

// checkBundle judges the CA that lasts longest, and any other from which a certificate of this node
// is. An old one that is merely left in the bundle harms nothing.
func (f *Facts) checkBundle(list *findings, bundle pki.Examined) {
	needed := []*x509.Certificate{pki.LastToExpire(bundle.Chain)}
	for _, leaf := range f.ControlPlane.Leaves {
		if leaf.TrustFile == bundle.Path {
			needed = append(needed, leaf.Issuer)
		}
	}
	for _, ca := range needed {
		if ca == nil || ca.Equal(pki.LastToExpire(f.Node.Roots)) { // checkServer has judged that one
			continue
		}
		message, next := fmt.Sprintf("the CA %q in %s %s", ca.Subject.CommonName, bundle.Path, f.describeEnd(ca.NotAfter)), ""
		if _, stale := pki.Refresh([]*x509.Certificate{ca}, f.Node.Roots); stale {
			next = "the CA has been extended, so copy ca.crt from a control-plane node to " + api.Line(bundle.Path)
		}
		switch left := ca.NotAfter.Sub(f.ServerNow()); {
		case left < 0:
			list.advise(api.CAExpired, message, next)
		case left < caWarning:
			list.advise(api.CAExpiring, message, next)
		}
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
	switch cert := found.Cert(); flaw {
	case pki.Unreadable:
		return found.Err.Error()
	case pki.NotYetValid:
		return fmt.Sprintf("%s is not valid before %s", found.Path, Moment(cert.NotBefore))
	case pki.BadKey:
		return fmt.Sprintf("%s has no usable key: %v", found.Path, found.KeyErr)
	case pki.WrongIssuer:
		return fmt.Sprintf("%s is from the issuer %q, which is not in %s", found.Path, cert.Issuer.CommonName, found.TrustFile)
	default:
		return found.Path + " " + f.describeEnd(cert.NotAfter)
	}
}
