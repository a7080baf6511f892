// Package controlplane reads and renews the certificates of a kubeadm control plane.
package controlplane

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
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

// AdminKubeconfig is the kubeconfig with which a control-plane node reads kubeadm's configuration and acquires the
// Lease for its turn.
const AdminKubeconfig = constants.KubernetesDir + "/" + constants.AdminKubeConfigFileName

// RotationFile exists next to ca.key while a rotation is in progress. It contains the keys of the old and new CAs.
const RotationFile = "kubeadm-finalize-rotation.json"

// Certificate is a certificate that kubeadm manages. Its name is the one that "kubeadm certs renew" uses.
type Certificate struct {
	pki.Examined
	File      string // Path with symbolic links resolved; edits are written here
	WrittenAt time.Time
	// InKeyFile means that Path is a link to the key's file, which also holds the certificate. A run leaves it like that
	// if it is killed while it replaces the key: see change.Steps. File is then the link itself.
	InKeyFile bool
	// Validity is the period for which the certificate was issued, as far as that can be determined.
	Validity   time.Duration
	configured time.Duration // the cluster's certificateValidityPeriod, or zero if it is unknown

	// CAName and CABase, the CA's path without extension, are set for leaf certificates.
	CAName, CABase string
	// CAKeyMissing says that the key of a leaf's CA is not on this machine, so that the leaf cannot be renewed here.
	CAKeyMissing bool
	// CACopy holds the CAs that a kubeconfig embeds.
	CACopy []*x509.Certificate
	// BetterCAs are the CAs from ca.crt that the kubeconfig should embed instead, or nil. Distrusts means that the
	// embedded CAs cannot verify this node's API server at all. Otherwise they only expire sooner.
	BetterCAs []*x509.Certificate
	Distrusts bool
	// Kubeconfig is the whole file, if the certificate is in a kubeconfig.
	Kubeconfig *ondisk.Kubeconfig

	currentCAs []*x509.Certificate // the CAs that a renewed kubeconfig embeds, or nil to keep its current ones
	expected   pki.Bundle          // the cluster's endorsements, if this file should hold the one for its CA
	request    Request

	pkiDir string
}

func (c Certificate) inKubeconfig() bool { return strings.HasSuffix(c.Name, ".conf") }

// OfEtcd reports whether the certificate is etcd's CA, or one that this CA signs.
func (c Certificate) OfEtcd() bool { return strings.Contains(c.Name, constants.Etcd) }

// Inventory lists every certificate that kubeadm knows, in kubeadm's order, including those that the node does not
// have.
type Inventory struct {
	Leaves, CAs []Certificate
	// Period is the cluster's certificateValidityPeriod, or zero if it cannot be determined.
	Period time.Duration
}

// Read reads the node's certificates. kubeadm's renewal manager provides the list, but does not read the files, because
// it would follow links out of root and block on a FIFO.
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
	// With an external etcd, the etcd CA on this node verifies the servers. A different CA may have signed the client
	// certificate.
	localEtcd := root.Exists(filepath.Join(pkiDir, constants.EtcdServerCertName))
	for _, handler := range manager.Certificates() {
		leaf := Certificate{CAName: handler.CAName, CABase: filepath.Join(pkiDir, handler.CABaseName), pkiDir: pkiDir}
		leaf.Name = handler.Name
		if leaf.inKubeconfig() {
			leaf.readKubeconfig(root, filepath.Join(constants.KubernetesDir, handler.FileName))
		} else {
			base := filepath.Join(pkiDir, handler.FileName)
			leaf.Examined = pki.Examine(root, handler.Name, base+".crt", base+".key")
		}
		leaf.CAKeyMissing = keyMissing[leaf.CABase]
		if leaf.Name != constants.APIServerEtcdClientCertAndKeyBaseName || localEtcd {
			leaf.CheckAgainst(bundles[leaf.CABase])
		} else if leaf.Cert() != nil && pki.IssuerOf(leaf.Chain, bundles[leaf.CABase].Chain) == nil {
			leaf.CAKeyMissing = true // any etcd/ca.key on this node belongs to another CA
		}
		leaf.locate(root)
		inventory.Leaves = append(inventory.Leaves, leaf)
	}
	inventory.checkKubeconfigs()
	inventory.inferValidity()
	return inventory, nil
}

// checkKubeconfigs marks the kubeconfigs that cannot verify the API server, or that embed an outdated CA.
func (i Inventory) checkKubeconfigs() {
	cluster := i.CA(pki.ClusterCA).Chain
	server := i.Leaf(constants.APIServerCertAndKeyBaseName)
	for at := range i.Leaves {
		leaf := &i.Leaves[at]
		refreshed, stale := pki.Refresh(leaf.CACopy, cluster)
		switch {
		case stale:
			leaf.BetterCAs = refreshed
		case leaf.CACopy != nil && server.Issuer != nil && !slices.ContainsFunc(leaf.CACopy, server.Issuer.Equal) && pki.IssuerOf(server.Chain, leaf.CACopy) == nil:
			leaf.BetterCAs, leaf.Distrusts = cluster, true
		}
		leaf.currentCAs = leaf.BetterCAs
		if leaf.CACopy != nil && server.Issuer != nil && !leaf.Distrusts {
			leaf.currentCAs = slices.Concat(cluster, ofOtherNames(leaf.CACopy, cluster))
		}
	}
}

// ofOtherNames returns the CAs whose subject differs from all of the cluster's CAs, such as a load balancer's.
func ofOtherNames(cas, cluster []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(cas), func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(cluster, func(own *x509.Certificate) bool { return bytes.Equal(own.RawSubject, ca.RawSubject) })
	})
}

// Leaf returns the named certificate. Its Cert method returns nil if the node does not have it.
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
	if name := filepath.Base(c.keyPath()); filepath.Base(c.File) == name && c.Cert() != nil && c.KeyErr == nil {
		own := filepath.Join(filepath.Dir(c.File), filepath.Base(c.Path))
		if link, err := root.Entry(own); err == nil && link.Target == name {
			c.InKeyFile, c.File = true, own
		}
	}
}

func (c *Certificate) readKubeconfig(root hostfs.Root, path string) {
	kubeconfig := ondisk.ReadKubeconfig(root, path)
	c.Path, c.CACopy, c.Kubeconfig = path, kubeconfig.EmbeddedCAs(), &kubeconfig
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

// CA returns the named CA's file. Its Cert method returns nil if the node does not have it.
func (i Inventory) CA(name string) pki.Examined { return named(i.CAs, name).Examined }

func named(certificates []Certificate, name string) Certificate {
	if at := slices.IndexFunc(certificates, func(c Certificate) bool { return c.Name == name }); at >= 0 {
		return certificates[at]
	}
	return Certificate{}
}
