// Package controlplane reads and renews the certificates of a kubeadm control plane.
package controlplane

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	kubeadmapi "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/kubernetes/cmd/kubeadm/app/phases/certs/renewal"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// AdminKubeconfig is the identity with which a control-plane node reads kubeadm's configuration and takes its turn.
const AdminKubeconfig = constants.KubernetesDir + "/" + constants.AdminKubeConfigFileName

// RotationFile is beside ca.key for as long as a CA is being rotated, and holds the keys of both CAs.
const RotationFile = "kubeadm-finalize-rotation.json"

// Certificate is one of those that kubeadm manages. Its name is that of "kubeadm certs renew".
type Certificate struct {
	pki.Examined
	File      string // Path after any links, which is where an edit goes
	WrittenAt time.Time
	// Validity is for how long a leaf was issued, as far as that can be determined.
	Validity   time.Duration
	configured time.Duration // for how long the cluster's configuration has leaves issued, if that is known

	// CAName and CABase, the CA's path without extension, are set for leaf certificates.
	CAName, CABase string
	// CAKeyMissing says that the key of a leaf's CA is not on this machine, so that the leaf cannot be renewed here.
	CAKeyMissing bool
	// CACopy holds the CAs that a kubeconfig embeds.
	CACopy []*x509.Certificate
	// BetterCAs are those of ca.crt that it should embed instead, or nil. Distrusts says that it could
	// not verify this node's API server at all, and not merely that its copy expires sooner.
	BetterCAs []*x509.Certificate
	Distrusts bool
	// UnlistedServer is the address in a component's kubeconfig, if this node's apiserver.crt lacks it.
	UnlistedServer string

	currentCAs []*x509.Certificate // what a renewed kubeconfig embeds, or nil to keep what it has
	serverName string              // what a kubeconfig expects the API server's certificate to list

	pkiDir string
}

func (c Certificate) inKubeconfig() bool { return strings.HasSuffix(c.Name, ".conf") }

// OfEtcd reports whether the certificate is etcd's CA, or one that this CA signs.
func (c Certificate) OfEtcd() bool { return strings.Contains(c.Name, constants.Etcd) }

// Inventory is every certificate that kubeadm knows, in its order, whether or not the node has it.
type Inventory struct {
	Leaves, CAs []Certificate
	// Period is the cluster's certificateValidityPeriod, or zero if nothing shows it.
	Period time.Duration
}

// Read takes the inventory. kubeadm's renewal manager says what there is; the files are read
// here, since it would follow links out of root and block on a FIFO.
func Read(root hostfs.Root, pkiDir string) (Inventory, error) {
	manager, err := renewal.NewManager(&kubeadmapi.ClusterConfiguration{CertificatesDir: pkiDir}, constants.KubernetesDir)
	if err != nil {
		return Inventory{}, err
	}
	var inventory Inventory
	bundles, keyMissing := map[string]pki.Examined{}, map[string]bool{}
	for _, handler := range manager.CAs() {
		base := filepath.Join(pkiDir, handler.FileName)
		ca := Certificate{Examined: pki.Examine(root, handler.Name, base+".crt", "")}
		inventory.CAs, bundles[base] = append(inventory.CAs, ca), ca.Examined
		_, err := root.Stat(base + ".key")
		keyMissing[base] = errors.Is(err, fs.ErrNotExist)
	}
	// With an external etcd, its CA on this node is the one for servers, and may not be the one for clients.
	localEtcd := root.Exists(filepath.Join(pkiDir, constants.EtcdServerCertName))
	for _, handler := range manager.Certificates() {
		leaf := Certificate{CAName: handler.CAName, CABase: filepath.Join(pkiDir, handler.CABaseName), pkiDir: pkiDir}
		if leaf.Name = handler.Name; leaf.inKubeconfig() {
			leaf.readKubeconfig(root, filepath.Join(constants.KubernetesDir, handler.FileName))
		} else {
			base := filepath.Join(pkiDir, handler.FileName)
			leaf.Examined = pki.Examine(root, handler.Name, base+".crt", base+".key")
		}
		if leaf.Name != constants.APIServerEtcdClientCertAndKeyBaseName || localEtcd {
			leaf.CheckAgainst(bundles[leaf.CABase])
		}
		leaf.CAKeyMissing = keyMissing[leaf.CABase]
		leaf.locate(root)
		inventory.Leaves = append(inventory.Leaves, leaf)
	}
	inventory.checkKubeconfigs()
	inventory.inferValidity()
	return inventory, nil
}

// checkKubeconfigs finds those that could not verify the API server.
func (i Inventory) checkKubeconfigs() {
	cluster := i.CA(pki.ClusterCA).Chain
	server := i.Leaf(constants.APIServerCertAndKeyBaseName)
	for at := range i.Leaves {
		leaf := &i.Leaves[at]
		// A host name may be served with another certificate, by SNI, and admin.conf may name any server.
		ofComponent := slices.ContainsFunc(Components, func(c Component) bool { return c.Kubeconfig == leaf.Name })
		if ofComponent && net.ParseIP(leaf.serverName) != nil && server.Cert() != nil && server.Cert().VerifyHostname(leaf.serverName) != nil {
			leaf.UnlistedServer = leaf.serverName
		}
		refreshed, stale := pki.Refresh(leaf.CACopy, cluster)
		switch {
		case stale:
			leaf.BetterCAs = refreshed
		case leaf.CACopy != nil && server.Issuer != nil && !slices.ContainsFunc(leaf.CACopy, server.Issuer.Equal) && pki.IssuerOf(server.Chain, leaf.CACopy) == nil:
			leaf.BetterCAs, leaf.Distrusts = cluster, true
		}
		if leaf.currentCAs = leaf.BetterCAs; leaf.CACopy != nil && server.Issuer != nil && !leaf.Distrusts {
			leaf.currentCAs = slices.Concat(cluster, ofOtherNames(leaf.CACopy, cluster))
		}
	}
}

// ofOtherNames returns the CAs that are no earlier form of the cluster's, such as a load balancer's.
func ofOtherNames(cas, cluster []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(cas), func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(cluster, func(own *x509.Certificate) bool { return bytes.Equal(own.RawSubject, ca.RawSubject) })
	})
}

// Leaf returns the leaf of that name, which has no certificate if the node lacks it.
func (i Inventory) Leaf(name string) Certificate { return named(i.Leaves, name) }

func (c *Certificate) locate(root hostfs.Root) {
	var info fs.FileInfo
	var err error
	if c.File, err = root.Resolve(c.Path); err == nil {
		info, err = root.Stat(c.File)
	}
	if err != nil {
		c.Chain, c.Err = nil, err
		return
	}
	c.WrittenAt = info.ModTime()
}

func (c *Certificate) readKubeconfig(root hostfs.Root, path string) {
	kubeconfig := ondisk.ReadKubeconfig(root, path)
	c.Path, c.CACopy = path, kubeconfig.EmbeddedCAs()
	c.serverName = cmp.Or(kubeconfig.Endpoint.ServerName, kubeconfig.Endpoint.Host())
	switch {
	case kubeconfig.Err != nil:
		c.Err = kubeconfig.Err
	case kubeconfig.Form != ondisk.Embedded:
		c.Err = fmt.Errorf("%s is not checked: %w", path, pki.ErrElsewhere)
	case kubeconfig.Credential.Err != nil:
		c.Err = kubeconfig.Credential.Err
	default:
		c.Chain = kubeconfig.Credential.Pair.Chain
	}
}

// CA returns the file of that CA, which has no certificate if the node lacks it.
func (i Inventory) CA(name string) pki.Examined { return named(i.CAs, name).Examined }

func named(certificates []Certificate, name string) Certificate {
	if at := slices.IndexFunc(certificates, func(c Certificate) bool { return c.Name == name }); at >= 0 {
		return certificates[at]
	}
	return Certificate{}
}
