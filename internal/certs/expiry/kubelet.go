package expiry

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The names of the kubelet's rows. Scripts rely on them.
const (
	kubeconfigRow = constants.KubeletKubeConfigFileName
	storeRow      = "kubelet-client-current"
	servingRow    = "kubelet-serving"
)

const rotatedServingFile = "kubelet-server-current.pem"

// AssumeKubelet returns kubeadm's layout, for a kubelet whose settings cannot be told.
func (n Node) AssumeKubelet(given launch.Overrides) launch.Settings {
	dir := cmp.Or(given.KubeletCertDir, filepath.Join(constants.KubeletRunDirectory, "pki"))
	return launch.Settings{
		Rotation:           true,
		Kubeconfig:         cmp.Or(given.Kubeconfig, constants.GetKubeletKubeConfigPath()),
		CertDir:            dir,
		ServerTLSBootstrap: n.Root.Exists(filepath.Join(dir, rotatedServingFile)),
	}
}

func (n Node) kubeletRows() []Row {
	if n.Kubelet.CertDir == "" {
		return nil
	}
	var rows []Row
	if n.Kubelet.Kubeconfig != "" {
		if kubeconfig := ondisk.ReadKubeconfig(n.Root, n.Kubelet.Kubeconfig); kubeconfig.Form != ondisk.Foreign {
			chain, err := n.chainOf(kubeconfig)
			rows = append(rows, n.kubeletRow(kubeconfigRow, chain, err))
		}
		// With rotation off there need be no store.
		chain, err := n.readChain(filepath.Join(n.Kubelet.CertDir, storeRow+".pem"))
		if row := n.kubeletRow(storeRow, chain, err); n.Kubelet.Rotation || !row.Missing {
			rows = append(rows, row)
		}
	}
	chain, err := n.readChain(n.servingFile())
	return append(rows, n.kubeletRow(servingRow, chain, err))
}

func (n Node) chainOf(kubeconfig ondisk.Kubeconfig) ([]*x509.Certificate, error) {
	switch _, err := n.Root.Stat(kubeconfig.Path); {
	case err != nil:
		return nil, err
	case kubeconfig.Credential.Pair != nil:
		return kubeconfig.Credential.Pair.Chain, nil
	}
	return nil, cmp.Or(kubeconfig.Err, kubeconfig.Credential.Err)
}

// servingFile follows the kubelet, which falls back on tlsCertFile until its request is approved.
func (n Node) servingFile() string {
	kubelet := n.Kubelet
	rotated := filepath.Join(kubelet.CertDir, rotatedServingFile)
	if kubelet.ServerTLSBootstrap && (kubelet.ServingCertFile == "" || n.Root.Exists(rotated)) {
		return rotated
	}
	return cmp.Or(kubelet.ServingCertFile, filepath.Join(kubelet.CertDir, "kubelet.crt"))
}

func (n Node) readChain(path string) ([]*x509.Certificate, error) {
	data, err := n.Root.ReadFile(path)
	if err != nil {
		return nil, err
	}
	chain, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return nil, fmt.Errorf("%s holds no whole PEM certificate", path)
	}
	return chain, nil
}

func (n Node) kubeletRow(name string, chain []*x509.Certificate, err error) Row {
	if err != nil {
		return n.row(name, nil, err, signer{})
	}
	return n.row(name, chain[0], nil, n.signerOf(chain))
}

// signerOf goes by signatures, since the kubelet's certificates need not be from kubeadm's CA.
func (n Node) signerOf(chain []*x509.Certificate) signer {
	cas, _ := n.readChain(n.clusterCA() + ".crt") // its own row tells of any fault
	for _, cert := range chain {
		if slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return cert.CheckSignatureFrom(ca) == nil }) {
			return signer{pki.ClusterCA, n.keyElsewhere(n.clusterCA())}
		}
	}
	// The kubelet signs its own with a CA that it makes up and names after the certificate, as in "w1-ca@1766649600".
	host, _, made := strings.Cut(chain[0].Subject.CommonName, "@")
	if made && strings.HasPrefix(chain[0].Issuer.CommonName, host+"-ca@") || bytes.Equal(chain[0].RawIssuer, chain[0].RawSubject) {
		return signer{name: "self-signed"}
	}
	return signer{name: "unknown", external: true}
}
