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

// checkOwner refuses to write a key into a file that another user may have created in order to get that key. A
// replacement keeps the file's owner.
//
// A file of another user is accepted in two cases. Either it holds a certificate from this CA, which shows that the
// user was given one before. Or it holds a certificate from an earlier CA, and is not in a place where any user could
// have created it.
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
	return remedy.With(fmt.Errorf("refusing to write a key to %s: it holds no certificate from this CA, and its owner, user %d, could read the key", o.Path, present.Owner.UID),
		"set --out to a path that does not exist yet; if that user needs the key, run chown on the file afterwards")
}

// belowSharedDirectory reports whether any parent directory of the file is writable by every user, as /tmp is.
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
