package testnode

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// PKIDir is where kubeadm keeps the cluster's certificates.
const PKIDir = "/etc/kubernetes/pki/"

// issuers has the CA of each of kubeadm's leaves, both by their path below PKIDir or /etc/kubernetes.
var issuers = map[string]string{
	"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
	"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
	"admin.conf": "ca", "super-admin.conf": "ca", "controller-manager.conf": "ca", "scheduler.conf": "ca",
}

// LayOutControlPlane writes all of kubeadm's certificates, and manifests that name some of them. Nothing runs.
func (n *Node) LayOutControlPlane() {
	n.GiveCAKey()
	for base, name := range map[string]string{"etcd/ca": "etcd-ca", "front-proxy-ca": "front-proxy-ca"} {
		ca := testpki.NewCA(testpki.Spec{CommonName: name})
		n.Write(PKIDir+base+".crt", ca.CertPEM())
		n.Write(PKIDir+base+".key", ca.KeyPEM())
	}
	for leaf := range issuers {
		n.IssueLeaf(leaf, nil, -testpki.Day, testpki.Year)
	}
	n.Write(PKIDir+"sa.key", n.CA.Server().KeyPEM())
	for pod, flags := range map[string][]string{
		apiServer: {
			"--tls-cert-file=" + PKIDir + "apiserver.crt", "--etcd-cafile=" + PKIDir + "etcd/ca.crt",
			"--proxy-client-cert-file=" + PKIDir + "front-proxy-client.crt", "--proxy-client-key-file=" + PKIDir + "front-proxy-client.key",
		},
		"kube-controller-manager": {"--cluster-signing-key-file=" + PKIDir + "ca.key", "--service-account-private-key-file=" + PKIDir + "sa.key"},
		scheduler:                 {"--kubeconfig=" + schedulerConf},
	} {
		n.Write(manifests+"/"+pod+".yaml", fmt.Appendf(nil, "spec: {containers: [{command: [%s, %s]}]}\n", pod, strings.Join(flags, ", ")))
	}
}

// LoadCA reads one of the control plane's CAs, such as "etcd/ca".
func (n *Node) LoadCA(base string) *testpki.CA {
	return must(testpki.LoadCA(n.Read(PKIDir+base+".crt"), n.Read(PKIDir+base+".key")))
}

// IssueLeaf writes one of kubeadm's leaves, such as "etcd/peer" or "admin.conf". A nil CA stands for the right one.
func (n *Node) IssueLeaf(leaf string, ca *testpki.CA, start, lifetime time.Duration) {
	if ca == nil {
		ca = n.LoadCA(issuers[leaf])
	}
	pair := ca.Issue(testpki.Spec{
		CommonName: leaf, Hosts: []string{"127.0.0.1"}, NotBefore: time.Now().Add(start), NotAfter: time.Now().Add(start + lifetime),
		Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	})
	if strings.HasSuffix(leaf, ".conf") {
		n.WriteKubeconfig("/etc/kubernetes/"+leaf, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
		return
	}
	n.Write(PKIDir+leaf+".crt", pair.CertPEM())
	n.Write(PKIDir+leaf+".key", pair.KeyPEM())
}

// EmbedCA makes a kubeconfig trust these CAs alone.
func (n *Node) EmbedCA(path string, bundle []byte) {
	config := must(clientcmd.Load(n.Read(path)))
	for _, cluster := range config.Clusters {
		cluster.CertificateAuthorityData = bundle
	}
	n.Write(path, must(clientcmd.Write(*config)))
}

// Configure adds a line to the kubelet's configuration.
func (n *Node) Configure(line string) {
	n.Write(kubeletConfig, append(n.Read(kubeletConfig), line+"\n"...))
}

// SelfSign writes a serving pair with the names that a kubelet gives its own.
func (n *Node) SelfSign(start, lifetime time.Duration) {
	spec := testpki.Spec{CommonName: Name + "-ca@1700000000", NotBefore: time.Now().Add(start), NotAfter: time.Now().Add(start + lifetime)}
	ca := testpki.NewCA(spec)
	spec.CommonName = Name + "@1700000001"
	pair := ca.Issue(spec)
	n.Write(CertDir+"/kubelet.crt", append(pair.CertPEM(), ca.CertPEM()...))
	n.Write(CertDir+"/kubelet.key", pair.KeyPEM())
}
