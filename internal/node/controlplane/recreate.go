package controlplane

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	kubeconfigutil "k8s.io/kubernetes/cmd/kubeadm/app/util/kubeconfig"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pkiutil"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// kubeadm's names for the certificates that it has no constant for.
const (
	EtcdServer      = "etcd-server"
	EtcdPeer        = "etcd-peer"
	EtcdHealthcheck = "etcd-healthcheck-client"
)

// LeafNames are the names that "kubeadm certs renew" takes.
var LeafNames = []string{
	constants.AdminKubeConfigFileName, constants.APIServerCertAndKeyBaseName, constants.APIServerEtcdClientCertAndKeyBaseName,
	constants.APIServerKubeletClientCertAndKeyBaseName, constants.ControllerManagerKubeConfigFileName, EtcdHealthcheck, EtcdPeer, EtcdServer,
	constants.FrontProxyClientCertAndKeyBaseName, constants.SchedulerKubeConfigFileName, constants.SuperAdminKubeConfigFileName,
}

// Blueprint is what a certificate's content depends on, besides its name. It is needed only if the certificate is
// lost.
type Blueprint struct {
	NodeName string
	// Version is that of the API server. If it is nil, a recent version is assumed.
	Version *version.Version
	// Period is the lifetime of a new certificate, or zero for kubeadm's default.
	Period time.Duration
	// ClusterURL is where administrators reach the cluster. OwnURL is the address of this node's API server.
	ClusterURL, OwnURL string
	// ProxyName is a common name that the API server accepts from the front proxy, or "" if it accepts any.
	ProxyName string
}

// AdminGroup returns the group through which kubeadm gives a certificate all rights.
func (b Blueprint) AdminGroup() string {
	if b.Version != nil && b.Version.LessThan(version.MajorMinor(1, 29)) {
		return constants.SystemPrivilegedGroup
	}
	return constants.ClusterAdminsGroupAndClusterRoleBinding
}

// Usual returns the subject, usages and fixed names that kubeadm gives a certificate. The vendored kubeadm's own list
// is not used, because the groups depend on the cluster's version.
func (b Blueprint) Usual(name string) certutil.Config {
	client, server := x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	config := certutil.Config{Usages: []x509.ExtKeyUsage{client}}
	switch name {
	case constants.AdminKubeConfigFileName:
		config.CommonName, config.Organization = "kubernetes-admin", []string{b.AdminGroup()}
	case constants.SuperAdminKubeConfigFileName:
		config.CommonName, config.Organization = "kubernetes-super-admin", []string{constants.SystemPrivilegedGroup}
	case constants.ControllerManagerKubeConfigFileName:
		config.CommonName = constants.ControllerManagerUser
	case constants.SchedulerKubeConfigFileName:
		config.CommonName = constants.SchedulerUser
	case constants.APIServerCertAndKeyBaseName:
		config.CommonName, config.Usages = constants.APIServerCertCommonName, []x509.ExtKeyUsage{server}
		config.AltNames.DNSNames = []string{b.NodeName, "kubernetes", "kubernetes.default", "kubernetes.default.svc"}
	case constants.APIServerKubeletClientCertAndKeyBaseName:
		config.CommonName = constants.APIServerKubeletClientCertCommonName
		// Every release from 1.37 binds the common name to a role. Of the earlier ones, only some patch releases do.
		if b.Version == nil || b.Version.LessThan(version.MajorMinor(1, 37)) {
			config.Organization = []string{b.AdminGroup()}
		}
	case constants.FrontProxyClientCertAndKeyBaseName:
		config.CommonName = cmp.Or(b.ProxyName, constants.FrontProxyClientCertCommonName)
	case constants.APIServerEtcdClientCertAndKeyBaseName:
		config.CommonName = constants.APIServerEtcdClientCertCommonName
	case EtcdHealthcheck:
		config.CommonName = constants.EtcdHealthcheckClientCertCommonName
	case EtcdServer, EtcdPeer:
		config.CommonName, config.Usages = b.NodeName, []x509.ExtKeyUsage{server, client}
		config.AltNames = certutil.AltNames{DNSNames: []string{b.NodeName, "localhost"}, IPs: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}}
	}
	return config
}

// Recreate returns the edits that create a missing or unreadable certificate as kubeadm would, with these further
// names. It keeps a key that is still there.
func (c Certificate) Recreate(root hostfs.Root, now time.Time, blueprint Blueprint, names []string) ([]change.Edit, error) {
	if err := ondisk.CheckUnshared(root, c.Path, c.pkiDir); err != nil {
		return nil, err
	}
	ca, err := pki.LoadCA(root, c.CABase)
	if err != nil {
		return nil, fmt.Errorf("its CA cannot be used for signing on this node: %w", err)
	}
	signer := pki.CA{Pair: ca, Now: now, Endorsements: c.Endorsements(ca.Leaf(), now)}
	config := &pkiutil.CertConfig{EncryptionAlgorithm: pki.AlgorithmOf(ca.Leaf()), Config: blueprint.Usual(c.Name)}
	Additions{Names: names}.addTo(&config.Config)
	if config.NotBefore, config.NotAfter, err = signer.ValidityAsKubeadm(cmp.Or(blueprint.Period, constants.CertificateValidityPeriod)); err != nil {
		return nil, err
	}
	switch {
	case !c.inKubeconfig():
		return c.renewFile(root, signer, config)
	case c.Kubeconfig.Err == nil: // only its credential is damaged
		return c.renewKubeconfig(root, signer, config, c.currentCAs)
	}

	server := cmp.Or(blueprint.OwnURL, blueprint.ClusterURL)
	if c.IsAdministrator() {
		server = cmp.Or(blueprint.ClusterURL, blueprint.OwnURL)
	}
	if server = cmp.Or(c.Kubeconfig.Endpoint.Server, server); server == "" {
		return nil, errors.New("the API server's address is in neither its manifest nor another kubeconfig")
	}
	pair, err := newPair(signer, config)
	if err != nil {
		return nil, err
	}
	cas := pki.EncodeChain(pki.Examine(root, c.CAName, c.CABase+".crt", "").Chain)
	content, err := clientcmd.Write(*kubeconfigutil.CreateWithCerts(server, v1beta4.DefaultClusterName, config.CommonName, cas, pair.KeyPEM(), pair.CertPEM()))
	if err != nil {
		return nil, err
	}
	edit, err := change.Replace(root, c.Path, content, 0o600)
	edit.After.Mode &^= 0o007 // the damaged file may have held no key
	return []change.Edit{edit}, err
}

// IsAdministrator reports whether the certificate is that of admin.conf or super-admin.conf.
func (c Certificate) IsAdministrator() bool {
	return c.Name == constants.AdminKubeConfigFileName || c.Name == constants.SuperAdminKubeConfigFileName
}
