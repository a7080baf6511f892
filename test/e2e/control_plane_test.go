//go:build e2e || soak

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"testing"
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
func endControlPlane(t *testing.T, cp *lab.Node, end time.Time) {
	t.Helper()
	reissue := func(caBase string, certPEM []byte) testpki.Pair {
		ca, err := testpki.LoadCA(cp.Read(clusterPKI+caBase+".crt"), cp.Read(clusterPKI+caBase+".key"))
		if err != nil {
			t.Fatal(err)
		}
		block, _ := pem.Decode(certPEM)
		old, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			t.Fatal(err)
		}
		spec := testpki.Spec{
			CommonName: old.Subject.CommonName, Organization: old.Subject.Organization,
			Hosts: old.DNSNames, Usages: old.ExtKeyUsage, NotBefore: end.Add(-lab.Year), NotAfter: end,
		}
		for _, ip := range old.IPAddresses {
			spec.Hosts = append(spec.Hosts, ip.String())
		}
		return ca.Issue(spec)
	}
	for base, ca := range leafCAs {
		pair := reissue(ca, cp.Read(clusterPKI+base+".crt"))
		cp.Write(clusterPKI+base+".crt", pair.CertPEM(), 0o644)
		cp.Write(clusterPKI+base+".key", pair.KeyPEM(), 0o600)
	}
	for _, name := range controlPlaneKubeconfigs {
		config, err := clientcmd.Load(cp.Read("/etc/kubernetes/" + name))
		if err != nil {
			t.Fatal(err)
		}
		user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
		pair := reissue("ca", user.ClientCertificateData)
		user.ClientCertificateData, user.ClientKeyData = pair.CertPEM(), pair.KeyPEM()
		content, err := clientcmd.Write(*config)
		if err != nil {
			t.Fatal(err)
		}
		cp.Write("/etc/kubernetes/"+name, content, 0o600)
	}
}
