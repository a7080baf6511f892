package ledger

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

const maxKubeletDirSize = 10_000

// wasReset reports whether the ledger belongs to an installation that has been reset, and returns the ledger.
func (f Ledger) wasReset() (bool, State, error) {
	state, _, err := f.stored()
	if err != nil {
		return false, state, err
	}
	present, err := Identify(f.Root, nil)
	return err == nil && state.Installation.wasResetBefore(present), state, err
}

// LeftByReset reports whether a file was created before the latest "kubeadm reset". The file must be in a directory
// that a reset does not empty.
//
// Releases up to e97c7d6 stored keys in such directories, and did not always record which installation they belong to.
// A reset removes everything in the kubelet's directory. So if nothing in that directory is as old as the file, the
// node has been reset since the file was created.
func (f Ledger) LeftByReset(path string) (bool, error) {
	created, _, err := f.Root.Created(path)
	if err == nil {
		var older bool
		if older, err = f.kubeletDirHasEntryFrom(created); err == nil {
			return !older, nil
		}
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return false, err
	}
	reset, _, err := f.wasReset()
	return reset, err
}

// kubeletDirHasEntryFrom reports whether anything in the kubelet's directory existed at the given time.
func (f Ledger) kubeletDirHasEntryFrom(moment time.Time) (bool, error) {
	entries, err := f.Root.ReadDir(constants.KubeletRunDirectory, maxKubeletDirSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	for _, entry := range entries {
		created, written, err := f.Root.Created(filepath.Join(constants.KubeletRunDirectory, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist): // the kubelet has just removed it
		case err != nil:
			return false, err
		case !created.After(moment), !written.After(moment): // a copy to a new disk preserves only the modification time
			return true, nil
		}
	}
	return false, nil
}
