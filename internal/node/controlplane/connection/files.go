package connection

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// files reads the certificates that flags name. One of kubeadm's files is taken from the inventory, so that it has the
// same path there and here, even if a flag reaches it through a link.
type files struct {
	root     hostfs.Root
	kubeadms []controlplane.Certificate
	read     map[[2]string]pki.Examined // by the paths of certificate and key
}

func newFiles(root hostfs.Root, inventory controlplane.Inventory) files {
	return files{root, slices.Concat(inventory.Leaves, inventory.CAs), map[[2]string]pki.Examined{}}
}

// examine reads a certificate, and checks it against its key unless keyPath is "". path may be "" too.
func (f files) examine(path, keyPath string) pki.Examined {
	file, known := f.read[[2]string{path, keyPath}]
	if known || path == "" {
		return file
	}
	at := slices.IndexFunc(f.kubeadms, func(c controlplane.Certificate) bool { return c.Path == path })
	if at < 0 {
		at = slices.IndexFunc(f.kubeadms, func(c controlplane.Certificate) bool { return f.root.SameFile(c.Path, path) })
	}
	switch {
	case at < 0:
		if file = pki.Examine(f.root, "", path, keyPath); errors.Is(file.Err, fs.ErrNotExist) && f.root.OutOfView(path) {
			file.Err = hostfs.PathError("read", path, pki.ErrOutOfView)
		}
	case keyPath == "" || keyPath == keyOf(f.kubeadms[at].Path):
		file = f.kubeadms[at].Examined
	default:
		file = pki.Examine(f.root, "", f.kubeadms[at].Path, keyPath)
	}
	f.read[[2]string{path, keyPath}] = file
	return file
}

func keyOf(certPath string) string { return strings.TrimSuffix(certPath, ".crt") + ".key" }

// parseCAs reads CAs that are not in a file of their own.
func parseCAs(where string, data []byte) pki.Examined {
	cas, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return pki.Examined{Path: where, Err: fmt.Errorf("the CA in %s is not a complete PEM certificate", where)}
	}
	return pki.Examined{Path: where, Chain: cas}
}
