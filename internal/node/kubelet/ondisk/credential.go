package ondisk

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// File is a name in a directory, and what was there.
type File struct {
	Path string
	hostfs.Entry
}

// Exists reports whether anything has that name, even a dangling link.
func (f File) Exists() bool { return f.Kind != hostfs.Absent }

func readFile(root hostfs.Root, path string) (File, error) {
	entry, err := root.Entry(path)
	return File{path, entry}, unreadable(err)
}

// Credential is a place that may hold a certificate and its key.
type Credential struct {
	Path string
	Pair *pki.Pair
	Err  error // why Pair is nil
}

// Missing reports whether nothing is there at all, as opposed to something damaged.
func (c *Credential) Missing() bool { return errors.Is(c.Err, fs.ErrNotExist) }

// readPair reads a certificate and its key. A missing or damaged file is recorded in the Credential. readPair returns
// an error only if it cannot tell what the kubelet would find.
func readPair(root hostfs.Root, certPath, keyPath string) (Credential, error) {
	certPEM, err := root.ReadFile(certPath)
	keyPEM := certPEM
	if err == nil && keyPath != certPath {
		keyPEM, err = root.ReadFile(keyPath)
	}
	return parsePair(certPath, certPEM, keyPEM, err)
}

func parsePair(path string, certPEM, keyPEM []byte, readErr error) (Credential, error) {
	if readErr != nil {
		if !isDamage(readErr) {
			return Credential{}, unreadable(readErr)
		}
		return Credential{Path: path, Err: readErr}, nil
	}
	pair, err := pki.Parse(certPEM, keyPEM)
	if err != nil {
		err = fmt.Errorf("the credential in %s is unusable: %w", path, err)
	}
	return Credential{Path: path, Pair: pair, Err: err}, nil
}

// isDamage distinguishes a broken file from a file that only this process cannot read. The second kind must not be
// replaced.
func isDamage(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, hostfs.ErrNotRegular) || errors.Is(err, errNotAPath)
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return remedy.With(err, "run this as root")
	}
	return remedy.With(err, "restore that file or move it away, then run this again")
}
