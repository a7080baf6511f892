// Package expiry lists when a node's certificates end: those that kubeadm lists, then the kubelet's.
package expiry

import (
	"cmp"
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/output/v1alpha3"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Table is kubeadm's CertificateExpirationInfo, with rows that can tell of an unreadable file.
type Table struct {
	metav1.TypeMeta
	Certificates           []Row `json:"certificates"`
	CertificateAuthorities []Row `json:"certificateAuthorities"`
}

// Row is one certificate.
type Row struct {
	v1alpha3.Certificate
	// Error is set only where kubeadm would print no table at all.
	Error string `json:"error,omitempty"`
}

// Node says where to look.
type Node struct {
	Root    hostfs.Root
	Now     time.Time
	PKIDir  string
	Kubelet launch.Settings // the zero value gives no rows for the kubelet
}

// Read makes the table. A file that cannot be read costs only its own row.
func Read(n Node) (Table, error) {
	inventory, err := controlplane.Read(n.Root, n.PKIDir)
	if err != nil {
		return Table{}, err
	}
	table := Table{
		TypeMeta:     metav1.TypeMeta{APIVersion: v1alpha3.SchemeGroupVersion.String(), Kind: "CertificateExpirationInfo"},
		Certificates: []Row{},
	}
	worker, externalEtcd := n.layout(inventory)
	listed := func(found controlplane.Certificate) bool {
		expected := !worker && (!externalEtcd || !strings.Contains(found.Name, constants.Etcd))
		return expected || !found.Missing()
	}
	for _, leaf := range inventory.Leaves {
		if listed(leaf) {
			table.Certificates = append(table.Certificates, n.row(leaf.Name, leaf.Cert(), leaf.Err, n.signerOfLeaf(leaf, inventory)))
		}
	}
	for _, ca := range inventory.CAs {
		if listed(ca) {
			self := signer{external: n.keyElsewhere(strings.TrimSuffix(ca.Path, ".crt"))}
			table.CertificateAuthorities = append(table.CertificateAuthorities, n.row(ca.Name, ca.Cert(), ca.Err, self))
		}
	}
	table.Certificates = append(table.Certificates, n.kubeletRows()...)
	return table, nil
}

// Errors returns what is wrong with each unreadable row.
func (t Table) Errors() []string {
	var messages []string
	for _, row := range slices.Concat(t.Certificates, t.CertificateAuthorities) {
		if row.Error != "" && !slices.Contains(messages, row.Error) {
			messages = append(messages, row.Error)
		}
	}
	return messages
}

// layout tells from the node's own files which certificates it is not meant to have.
func (n Node) layout(inventory controlplane.Inventory) (worker, externalEtcd bool) {
	runs := func(component string) bool {
		dir := cmp.Or(n.Kubelet.StaticPodPath, constants.GetStaticPodDirectory())
		return n.Root.Exists(constants.GetStaticPodFilepath(component, dir))
	}
	// People copy admin.conf to workers, so a kubeconfig shows nothing.
	serves := slices.ContainsFunc(inventory.Leaves, func(leaf controlplane.Certificate) bool {
		return filepath.Ext(leaf.Path) == ".crt" && !leaf.Missing()
	})
	worker = !serves && !runs(constants.KubeAPIServer) && n.keyElsewhere(n.clusterCA())
	externalEtcd = runs(constants.KubeAPIServer) && !runs(constants.Etcd) && !n.Root.Exists(filepath.Join(n.PKIDir, constants.EtcdServerCertName))
	return worker, externalEtcd
}

func (n Node) clusterCA() string { return filepath.Join(n.PKIDir, constants.CACertAndKeyBaseName) }

// keyElsewhere is kubeadm's test for an external CA: its certificate is here, and its key is not.
func (n Node) keyElsewhere(base string) bool {
	_, err := n.Root.Stat(base + ".key")
	return errors.Is(err, fs.ErrNotExist) && n.Root.Exists(base+".crt")
}

// signerOfLeaf names the CA that has really signed a leaf. kubeadm names the one that should have.
func (n Node) signerOfLeaf(leaf controlplane.Certificate, inventory controlplane.Inventory) signer {
	if leaf.TrustFile == "" || leaf.Issuer != nil {
		return signer{leaf.CAName, n.keyElsewhere(leaf.CABase)}
	}
	for _, ca := range inventory.CAs {
		if pki.IssuerOf(leaf.Chain, ca.Chain) != nil {
			return signer{ca.Name, n.keyElsewhere(strings.TrimSuffix(ca.Path, ".crt"))}
		}
	}
	return signer{name: "unknown", external: true}
}

type signer struct {
	name     string
	external bool
}

func (n Node) row(name string, cert *x509.Certificate, err error, by signer) Row {
	row := Row{Certificate: v1alpha3.Certificate{Name: name}}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		row.Missing = true
	case err != nil:
		row.Error = err.Error()
	default:
		row.ExpirationDate = metav1.NewTime(cert.NotAfter)
		row.ResidualTimeSeconds = int64(cert.NotAfter.Sub(n.Now) / time.Second)
		row.CAName, row.ExternallyManaged = by.name, by.external
	}
	return row
}
