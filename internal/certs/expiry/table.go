// Package expiry lists when a node's certificates expire: first the certificates that kubeadm lists, then the
// kubelet's.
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
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Table is kubeadm's CertificateExpirationInfo, with rows that can also report an unreadable file.
type Table struct {
	metav1.TypeMeta
	Certificates           []Row `json:"certificates"`
	CertificateAuthorities []Row `json:"certificateAuthorities"`
	Keys                   []Key `json:"keys,omitempty"`
}

// Row is one certificate.
type Row struct {
	v1alpha3.Certificate
	Details
	// Issuer is the name in the certificate. CAName says which of kubeadm's CAs has really signed it.
	Issuer string `json:"issuer,omitempty"`
	// Flaw says why a certificate that has not expired cannot work.
	Flaw string `json:"flaw,omitempty"`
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

// Read builds the table. A file that cannot be read affects only its own row.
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
	etcdHost := n.Root.Exists(filepath.Join(n.PKIDir, constants.EtcdServerCertName)) && inventory.CA(pki.ClusterCA).Missing() && !ondisk.IsControlPlane(n.Root, n.Kubelet, n.PKIDir)
	listed := func(found controlplane.Certificate) bool {
		expected := !worker && (!externalEtcd || !found.OfEtcd()) && (!etcdHost || strings.HasPrefix(found.Name, constants.Etcd))
		return expected || !found.Missing()
	}
	for _, leaf := range inventory.Leaves {
		if listed(leaf) {
			table.Certificates = append(table.Certificates, n.row(leaf.Examined, n.signerOfLeaf(leaf, inventory)))
		}
	}
	for _, ca := range inventory.CAs {
		if listed(ca) {
			self := signer{external: n.keyElsewhere(strings.TrimSuffix(ca.Path, ".crt"))}
			table.CertificateAuthorities = append(table.CertificateAuthorities, n.row(ca.Examined, self))
		}
	}
	table.Certificates = append(table.Certificates, n.kubeletRows()...)
	table.CertificateAuthorities = append(table.CertificateAuthorities, n.otherCARows(inventory)...)
	table.Keys = n.keys(worker || etcdHost)
	return table, nil
}

// otherCARows returns the CAs that kubeadm does not show: the later certificates of each bundle, and any copy of a CA
// that is in none of the CA files.
func (n Node) otherCARows(inventory controlplane.Inventory) (rows []Row) {
	var shown []*x509.Certificate
	var bundles []pki.Examined
	for _, ca := range inventory.CAs {
		if ca.Cert() != nil {
			shown, bundles = append(shown, ca.Cert()), append(bundles, ca.Examined)
		}
	}
	for _, leaf := range inventory.Leaves {
		bundles = append(bundles, pki.Copy(leaf.Name, leaf.Path, leaf.CACopy))
	}
	originals := len(bundles) - len(inventory.Leaves)
	for i, bundle := range append(bundles, n.kubeletCAs(inventory)...) {
		for _, member := range bundle.Members() {
			if slices.ContainsFunc(shown, member.Cert().Equal) {
				continue
			}
			rows = append(rows, n.row(member, signer{external: true}))
			if i < originals {
				shown = append(shown, member.Cert())
			}
		}
	}
	return rows
}

// Flaws returns why each certificate cannot work, where its row does not show that.
func (t Table) Flaws() []string { return t.messages(func(row Row) string { return row.Flaw }) }

// Errors returns what is wrong with each unreadable row.
func (t Table) Errors() []string { return t.messages(func(row Row) string { return row.Error }) }

func (t Table) messages(of func(Row) string) (messages []string) {
	for _, row := range slices.Concat(t.Certificates, t.CertificateAuthorities) {
		if text := of(row); text != "" && !slices.Contains(messages, text) {
			messages = append(messages, text)
		}
	}
	return messages
}

// layout uses the node's own files to decide which certificates the node is not expected to have.
func (n Node) layout(inventory controlplane.Inventory) (worker, externalEtcd bool) {
	runs := func(component string) bool {
		dir := cmp.Or(n.Kubelet.StaticPodPath, constants.GetStaticPodDirectory())
		return n.Root.Exists(constants.GetStaticPodFilepath(component, dir))
	}
	// People copy admin.conf to workers, so a kubeconfig is no evidence of a control plane.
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

// signerOfLeaf returns the CA that really signed a certificate. kubeadm shows the CA that should have signed it.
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

func (n Node) row(found pki.Examined, by signer) Row {
	row := Row{Certificate: v1alpha3.Certificate{Name: found.Name}}
	switch {
	case found.Missing():
		row.Missing = true
	case found.Err != nil:
		row.Error = found.Err.Error()
	default:
		row.ExpirationDate = metav1.NewTime(found.NotAfter())
		row.ResidualTimeSeconds = int64(found.NotAfter().Sub(n.Now) / time.Second)
		row.Details = detailsOf(found)
		row.CAName, row.ExternallyManaged = by.name, by.external
		row.Issuer, row.Flaw = found.Cert().Issuer.CommonName, found.Explain(found.Judge(n.Now))
	}
	return row
}
