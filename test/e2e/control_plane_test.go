//go:build e2e || soak

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const clusterPKI = "/etc/kubernetes/pki/"

var (
	leafCAs = map[string]string{
		"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
		"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
	}
	controlPlaneKubeconfigs = []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}
)

// endControlPlane replaces every leaf certificate of the control plane with a year-long one that expires at the given time.
func endControlPlane(cp *lab.Node, end time.Time) {
	for base, ca := range leafCAs {
		reissueLeaf(cp, base, ca, end)
	}
	for _, name := range controlPlaneKubeconfigs {
		reissueKubeconfig(cp, name, end)
	}
}

func reissueLeaf(cp *lab.Node, base, caBase string, end time.Time) {
	pair := reissue(cp, caBase, cp.Read(clusterPKI+base+".crt"), end)
	cp.Write(clusterPKI+base+".crt", pair.CertPEM(), 0o644)
	cp.Write(clusterPKI+base+".key", pair.KeyPEM(), 0o600)
}

func reissueKubeconfig(cp *lab.Node, name string, end time.Time) {
	config, err := clientcmd.Load(cp.Read("/etc/kubernetes/" + name))
	failOn(cp.T(), err)
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	pair := reissue(cp, "ca", user.ClientCertificateData, end)
	user.ClientCertificateData, user.ClientKeyData = pair.CertPEM(), pair.KeyPEM()
	content, err := clientcmd.Write(*config)
	failOn(cp.T(), err)
	cp.Write("/etc/kubernetes/"+name, content, 0o600)
}

func reissue(cp *lab.Node, caBase string, certPEM []byte, end time.Time) testpki.Pair {
	ca, err := testpki.LoadCA(cp.Read(clusterPKI+caBase+".crt"), cp.Read(clusterPKI+caBase+".key"))
	failOn(cp.T(), err)
	block, _ := pem.Decode(certPEM)
	old, err := x509.ParseCertificate(block.Bytes)
	failOn(cp.T(), err)
	spec := testpki.Spec{
		CommonName: old.Subject.CommonName, Organization: old.Subject.Organization,
		Hosts: old.DNSNames, Usages: old.ExtKeyUsage, NotBefore: end.Add(-lab.Year), NotAfter: end,
	}
	for _, ip := range old.IPAddresses {
		spec.Hosts = append(spec.Hosts, ip.String())
	}
	return ca.Issue(spec)
}
