package expiry

import (
	"cmp"
	"crypto/x509"
	"path/filepath"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The names of the kubelet's rows. Scripts rely on them.
const (
	kubeconfigRow = constants.KubeletKubeConfigFileName
	storeRow      = "kubelet-client-current"
	servingRow    = ondisk.ServingName
)

// AssumeKubelet returns kubeadm's layout, for a kubelet whose settings cannot be told.
func (n Node) AssumeKubelet(given launch.Overrides) launch.Settings {
	dir := cmp.Or(given.KubeletCertDir, filepath.Join(constants.KubeletRunDirectory, "pki"))
	return launch.Settings{
		Rotation:           true,
		Kubeconfig:         cmp.Or(given.Kubeconfig, constants.GetKubeletKubeConfigPath()),
		CertDir:            dir,
		ServerTLSBootstrap: n.Root.Exists(filepath.Join(dir, ondisk.RotatedServingFile)),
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
	serving := ondisk.ReadServing(n.Root, n.Kubelet)
	return append(rows, n.kubeletRow(servingRow, serving.Chain, serving.Err))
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

func (n Node) readChain(path string) ([]*x509.Certificate, error) {
	found := pki.Examine(n.Root, "", path, "")
	return found.Chain, found.Err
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
	if pki.IssuerOf(chain, cas) != nil {
		return signer{pki.ClusterCA, n.keyElsewhere(n.clusterCA())}
	}
	if pki.MadeByKubelet(chain[0]) {
		return signer{name: "self-signed"}
	}
	return signer{name: "unknown", external: true}
}
