package expiry

import (
	"cmp"
	"crypto/x509"
	"path/filepath"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The names of the kubelet's rows. Scripts rely on them.
const (
	kubeconfigRow = constants.KubeletKubeConfigFileName
	storeRow      = "kubelet-client-current"
)

// AssumeKubelet returns kubeadm's layout, for a kubelet whose settings cannot be determined.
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
			found := pki.Examined{Name: kubeconfigRow, Path: kubeconfig.Path}
			found.Chain, found.Err = n.chainOf(kubeconfig)
			rows = append(rows, n.kubeletRow(found))
		}
		// With rotation off, kubelet-client-current.pem does not have to exist.
		stored := filepath.Join(n.Kubelet.CertDir, storeRow+".pem")
		if row := n.kubeletRow(pki.Examine(n.Root, storeRow, stored, stored)); n.Kubelet.Rotation || !row.Missing {
			rows = append(rows, row)
		}
	}
	return append(rows, n.kubeletRow(ondisk.ReadServing(n.Root, n.Kubelet).Examined))
}

// kubeletCAs returns the CAs that the kubeconfig embeds, and the clientCAFile unless it already has a row as ca.crt.
func (n Node) kubeletCAs(inventory controlplane.Inventory) (bundles []pki.Examined) {
	if path := n.Kubelet.Kubeconfig; path != "" {
		kubeconfig := ondisk.ReadKubeconfig(n.Root, path)
		bundles = append(bundles, pki.Copy(kubeconfigRow, path, kubeconfig.EmbeddedCAs()))
	}
	if path := n.Kubelet.ClientCAFile; path != "" && (path != inventory.CA(pki.ClusterCA).Path || inventory.CA(pki.ClusterCA).Missing()) {
		bundles = append(bundles, pki.Examine(n.Root, ondisk.ClientCAName, path, ""))
	}
	return bundles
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

func (n Node) kubeletRow(found pki.Examined) Row {
	if found.Err != nil {
		return n.row(found, signer{})
	}
	return n.row(found, n.signerOf(found.Chain))
}

// signerOf finds the signer by checking signatures, because the kubelet's certificates may not be from kubeadm's CA.
func (n Node) signerOf(chain []*x509.Certificate) signer {
	cas := pki.Examine(n.Root, pki.ClusterCA, n.clusterCA()+".crt", "").Chain // the CA's own row reports any error
	if pki.IssuerOf(chain, cas) != nil {
		return signer{pki.ClusterCA, n.keyElsewhere(n.clusterCA())}
	}
	if pki.MadeByKubelet(chain[0]) {
		return signer{name: "self-signed"}
	}
	return signer{name: "unknown", external: true}
}
