package ondisk

import (
	"cmp"
	"crypto/x509"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The names that the kubelet gives the entries of a kubeconfig it writes.
const (
	kubeletCluster = "default-cluster"
	kubeletContext = "default-context"
	kubeletUser    = "default-auth"
)

// Pointing returns the file with its credential replaced by the path of a certificate and key. endpoint is used only if
// the file's own server is lost. Pointing refuses a file that also serves another purpose, and a damaged file with
// connection settings that endpoint lacks.
func (k *Kubeconfig) Pointing(path string, endpoint kube.Endpoint) (hostfs.Entry, error) {
	return k.render(endpoint, func(user *clientcmdapi.AuthInfo) {
		k.dropToken(user)
		user.ClientCertificate, user.ClientKey = path, path
		user.ClientCertificateData, user.ClientKeyData = nil, nil
	})
}

// Embedding is like Pointing, but puts the certificate and key themselves in the file.
func (k *Kubeconfig) Embedding(pair *pki.Pair, endpoint kube.Endpoint) (hostfs.Entry, error) {
	entry, err := k.render(endpoint, func(user *clientcmdapi.AuthInfo) {
		k.dropToken(user)
		user.ClientCertificate, user.ClientKey = "", ""
		user.ClientCertificateData, user.ClientKeyData = pair.CertPEM(), pair.KeyPEM()
	})
	// Whoever could read the old key must be able to read the new one: a pod need not run as root.
	// But a file that held no key must not give one to its group, the users of its ACL or others.
	if k.Form != Embedded {
		entry.Mode &^= 0o077
	}
	return entry, err
}

// EmbeddedCAs returns the CAs that the file itself holds for its server.
func (k *Kubeconfig) EmbeddedCAs() []*x509.Certificate {
	if k.config == nil {
		return nil
	}
	_, context := meantContext(k.config)
	server := k.config.Clusters[context.Cluster]
	if server == nil {
		return nil
	}
	cas, _ := certutil.ParseCertsPEM(server.CertificateAuthorityData) // a file name holds none
	return cas
}

// Reconnected returns a copy that is rendered with this server and this embedded CA. An empty argument leaves that
// setting unchanged.
func (k *Kubeconfig) Reconnected(server string, ca []byte) *Kubeconfig {
	reconnected := *k
	reconnected.newServer, reconnected.newCA = server, ca
	return &reconnected
}

// Keeping is like Pointing, but leaves the credential unchanged.
func (k *Kubeconfig) Keeping(endpoint kube.Endpoint) (hostfs.Entry, error) {
	return k.render(endpoint, func(*clientcmdapi.AuthInfo) {})
}

// render applies edit to the current user only, and creates only the entries that are missing.
func (k *Kubeconfig) render(endpoint kube.Endpoint, edit func(*clientcmdapi.AuthInfo)) (hostfs.Entry, error) {
	if k.notOurs != nil {
		return hostfs.Entry{}, k.notOurs
	}
	config := clientcmdapi.NewConfig()
	if k.config != nil {
		config = k.config.DeepCopy()
	}
	name, context := meantContext(config)
	config.CurrentContext, config.Contexts[name] = name, &context
	if server := config.Clusters[context.Cluster]; server == nil || server.Server == "" {
		if err := k.checkNothingIsLost(endpoint); err != nil {
			return hostfs.Entry{}, err
		}
		config.Clusters[context.Cluster] = &clientcmdapi.Cluster{
			Server:                   endpoint.Server,
			TLSServerName:            endpoint.ServerName,
			ProxyURL:                 endpoint.ProxyURL,
			CertificateAuthorityData: endpoint.CA,
		}
	}
	server := config.Clusters[context.Cluster]
	server.Server = cmp.Or(k.newServer, server.Server)
	if k.newCA != nil {
		server.CertificateAuthority, server.CertificateAuthorityData, server.InsecureSkipTLSVerify = "", k.newCA, false
	}
	if config.AuthInfos[context.AuthInfo] == nil {
		config.AuthInfos[context.AuthInfo] = clientcmdapi.NewAuthInfo()
	}
	edit(config.AuthInfos[context.AuthInfo])

	entry := hostfs.Entry{Kind: hostfs.File, Mode: 0o600}
	if old := k.File; old.Kind == hostfs.File {
		entry.Mode, entry.Owner = old.Mode, old.Owner
	}
	var err error
	entry.Data, err = clientcmd.Write(*config)
	return entry, err
}

// WrittenByKubelet reports whether the file looks like the one that a kubelet writes as it bootstraps.
func (k *Kubeconfig) WrittenByKubelet() bool {
	return k.Err == nil && k.Form == Pointer && k.config.Contexts[k.config.CurrentContext].AuthInfo == kubeletUser
}
