package clientcert

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// checkOwner refuses to give a key to a user who may have put the file there in order to get it, since a
// replacement keeps the owner. Another user keeps a file that holds a pair from this CA, which shows that they
// were given one before. They also keep a pair from an earlier CA, unless any user could have created the file.
func (o Order) checkOwner(present hostfs.Entry, ca *pki.Pair) error {
	if present.Owner == nil || present.Owner.UID == os.Geteuid() {
		return nil
	}
	if len(bytes.TrimSpace(present.Data)) > 0 {
		pair, err := o.recognize(present.Data)
		if err != nil {
			return err
		}
		if pair.Leaf().CheckSignatureFrom(ca.Leaf()) == nil {
			return nil
		}
		if shared, err := o.belowSharedDirectory(); err != nil || !shared {
			return err
		}
	}
	return remedy.With(fmt.Errorf("%s belongs to user %d, who would get the new key, and holds no certificate from this CA", o.Path, present.Owner.UID),
		"give --out a path that does not exist yet; if that user needs the key, run chown on the file afterwards")
}

// belowSharedDirectory reports whether every user may write to a directory on the way to the file, as to /tmp.
func (o Order) belowSharedDirectory() (bool, error) {
	resolved, err := o.Root.Resolve(o.Path)
	if err != nil {
		return false, err
	}
	for _, path := range []string{filepath.Join("/", o.Path), resolved} {
		for path != "/" {
			path = filepath.Dir(path)
			info, err := o.Root.Stat(path)
			if err != nil {
				return false, err
			}
			if info.Mode().Perm()&0o002 != 0 {
				return true, nil
			}
		}
	}
	return false, nil
}
