// Package controlplane reads and renews the certificates of a kubeadm control plane. It never replaces a CA.
package controlplane

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	kubeadmapi "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/kubernetes/cmd/kubeadm/app/phases/certs/renewal"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// Certificate is one of those that kubeadm manages.
type Certificate struct {
	Name      string // as in "kubeadm certs renew"
	Path      string
	File      string            // Path after any links, which is where an edit goes
	Cert      *x509.Certificate // nil if Err is set
	Err       error
	WrittenAt time.Time

	// CAName and CABase, the CA's path without extension, are set for leaf certificates.
	CAName, CABase string

	pkiDir string
}

// Missing reports whether the node does not have this certificate at all.
func (c Certificate) Missing() bool { return errors.Is(c.Err, fs.ErrNotExist) }

func (c Certificate) inKubeconfig() bool { return strings.HasSuffix(c.Name, ".conf") }

// Inventory is every certificate that kubeadm knows, in its order, whether or not the node has it.
type Inventory struct {
	Leaves, CAs []Certificate
}

// Read takes the inventory. kubeadm's renewal manager says what there is; the files are read
// here, since it would follow links out of root and block on a FIFO.
func Read(root hostfs.Root, pkiDir string) (Inventory, error) {
	manager, err := renewal.NewManager(&kubeadmapi.ClusterConfiguration{CertificatesDir: pkiDir}, constants.KubernetesDir)
	if err != nil {
		return Inventory{}, err
	}
	var inventory Inventory
	for _, handler := range manager.Certificates() {
		leaf := Certificate{Name: handler.Name, CAName: handler.CAName, CABase: filepath.Join(pkiDir, handler.CABaseName), pkiDir: pkiDir}
		leaf.Path = filepath.Join(pkiDir, handler.FileName+".crt")
		if leaf.inKubeconfig() {
			leaf.Path = filepath.Join(constants.KubernetesDir, handler.FileName)
		}
		leaf.read(root)
		inventory.Leaves = append(inventory.Leaves, leaf)
	}
	for _, handler := range manager.CAs() {
		ca := Certificate{Name: handler.Name, Path: filepath.Join(pkiDir, handler.FileName+".crt")}
		ca.read(root)
		inventory.CAs = append(inventory.CAs, ca)
	}
	return inventory, nil
}

func (c *Certificate) read(root hostfs.Root) {
	if c.File, c.Err = root.Resolve(c.Path); c.Err != nil {
		return
	}
	info, err := root.Stat(c.Path)
	if err != nil {
		c.Err = err
		return
	}
	c.WrittenAt = info.ModTime()
	if c.inKubeconfig() {
		c.Cert, c.Err = readEmbedded(root, c.Path)
	} else {
		c.Cert, c.Err = readCertificate(root, c.Path)
	}
}

func readCertificate(root hostfs.Root, path string) (*x509.Certificate, error) {
	data, err := root.ReadFile(path)
	if err != nil {
		return nil, err
	}
	certs, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return nil, fmt.Errorf("%s holds no whole PEM certificate", path)
	}
	return certs[0], nil
}

func readEmbedded(root hostfs.Root, path string) (*x509.Certificate, error) {
	switch kubeconfig := ondisk.ReadKubeconfig(root, path); {
	case kubeconfig.Err != nil:
		return nil, kubeconfig.Err
	case kubeconfig.Form != ondisk.Embedded:
		return nil, fmt.Errorf("%s embeds no client certificate", path)
	case kubeconfig.Credential.Err != nil:
		return nil, kubeconfig.Credential.Err
	default:
		return kubeconfig.Credential.Pair.Leaf(), nil
	}
}
