package lab

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// CA is the cluster's CA, with which a test can issue anything.
func (c *Cluster) CA() *testpki.CA {
	c.t.Helper()
	cp := c.node(c.t, "cp")
	ca, err := testpki.LoadCA(cp.Read("/etc/kubernetes/pki/ca.crt"), cp.Read("/etc/kubernetes/pki/ca.key"))
	check(c.t, err)
	return ca
}

// Spec describes a certificate for this node that starts at now+start. Change it and pass it to any CA's Issue.
func (n *Node) Spec(start, lifetime time.Duration) testpki.Spec {
	notBefore := time.Now().Add(start)
	return testpki.Node(n.Name, notBefore, notBefore.Add(lifetime))
}

// Mint issues this node a pair from the cluster's CA. Mint(-400*Day, Year) ended 35 days ago.
func (n *Node) Mint(start, lifetime time.Duration) testpki.Pair {
	n.t.Helper()
	return n.Cluster.CA().Issue(n.Spec(start, lifetime))
}

// Store makes the pair the only one in the kubelet's store.
func (n *Node) Store(pair testpki.Pair) {
	n.t.Helper()
	n.StoreBytes(pair.PEM())
}

// StoreBytes is Store for content that need not be a pair.
func (n *Node) StoreBytes(content []byte) {
	n.t.Helper()
	n.Remove(CertDir + "/kubelet-client*")
	n.Symlink(n.AddDated(time.Now().Add(-time.Hour), content), Current)
}

// AddDated puts a file in the store as if the kubelet had written it at that time, and returns its path.
func (n *Node) AddDated(written time.Time, content []byte) string {
	n.t.Helper()
	path := CertDir + "/kubelet-client-" + written.UTC().Format("2006-01-02-15-04-05") + ".pem"
	n.Write(path, content, 0o600)
	return path
}

// Embed makes the pair the credential in kubelet.conf.
func (n *Node) Embed(pair testpki.Pair) {
	n.t.Helper()
	n.WriteKubeconfig(KubeletConf, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
}

// WriteBootstrap gives the node a bootstrap kubeconfig with this token.
func (n *Node) WriteBootstrap(token string) {
	n.t.Helper()
	n.WriteKubeconfig(BootstrapConf, clientcmdapi.AuthInfo{Token: token})
}

// WriteKubeconfig writes a copy of kubelet.conf that has another credential.
func (n *Node) WriteKubeconfig(path string, credential clientcmdapi.AuthInfo) {
	n.t.Helper()
	config, user, err := n.kubeconfig()
	check(n.t, err)
	*user = credential
	content, err := clientcmd.Write(*config)
	check(n.t, err)
	n.Write(path, content, 0o600)
}

// SetRotation sets rotateCertificates in config.yaml. It restarts nothing.
func (n *Node) SetRotation(enabled bool) {
	n.t.Helper()
	others := regexp.MustCompile(`(?m)^rotateCertificates:.*\n`).ReplaceAll(n.Read(KubeletConfig), nil)
	n.Write(KubeletConfig, fmt.Appendf(others, "rotateCertificates: %t\n", enabled), 0o644)
}

// Stored is the store's current certificate.
func (n *Node) Stored() *x509.Certificate {
	n.t.Helper()
	cert, err := firstCertificate(n.Read(Current))
	check(n.t, err)
	return cert
}

// Embedded is the certificate in kubelet.conf.
func (n *Node) Embedded() *x509.Certificate {
	n.t.Helper()
	_, user, err := n.kubeconfig()
	check(n.t, err)
	cert, err := firstCertificate(user.ClientCertificateData)
	check(n.t, err)
	return cert
}

// kubeconfig reads kubelet.conf and the credential of its current context.
func (n *Node) kubeconfig() (*clientcmdapi.Config, *clientcmdapi.AuthInfo, error) {
	n.t.Helper()
	config, err := clientcmd.Load(n.Read(KubeletConf))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", KubeletConf, err)
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.AuthInfos[current.AuthInfo] == nil {
		return nil, nil, fmt.Errorf("%s has no current user", KubeletConf)
	}
	return config, config.AuthInfos[current.AuthInfo], nil
}

func firstCertificate(content []byte) (*x509.Certificate, error) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, fmt.Errorf("no certificate in %d bytes", len(content))
}
