package change

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// A fixed name, unlike renameio's random ones, lets a later run find the key that a killed one left.
const stagedSuffix = ".kubeadm-finalize-tmp"

const maxSweptEntries = 1 << 20

// staged is new content that waits beside its destination.
type staged struct {
	path      string // as the node sees it, for errors
	host      string
	temporary string // empty for a removal
}

func stage(root hostfs.Root, path string, entry hostfs.Entry) (staged, error) {
	host, err := root.HostEntryPath(path)
	if err != nil {
		return staged{}, err
	}
	step := staged{path: path, host: host}
	if entry.Kind == hostfs.Absent {
		if _, err := os.Lstat(host); errors.Is(err, fs.ErrNotExist) {
			return step, nil
		}
		return step, CheckMutable(root, path)
	}
	if err := CheckMutable(root, path); err != nil {
		return step, err
	}
	dir, name := filepath.Split(host)
	step.temporary = filepath.Join(dir, "."+name+stagedSuffix)
	step.discard()
	if err = MakeDir(dir, 0o755); err == nil {
		if entry.Kind == hostfs.Link {
			err = os.Symlink(entry.Target, step.temporary)
		} else {
			err = step.writeFile(entry)
		}
	}
	if err != nil {
		step.discard()
	}
	return step, hostfs.PathError("write", path, err)
}

func (s staged) writeFile(entry hostfs.Entry) error {
	file, err := os.OpenFile(s.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if entry.Owner != nil {
		// Without root a file cannot be given away, and there is no kubelet to mind.
		if err := file.Chown(entry.Owner.UID, entry.Owner.GID); err != nil && os.Geteuid() == 0 {
			return err
		}
	}
	if err := copyAttributes(s.host, file, entry.Mode); err != nil {
		return err
	}
	if _, err := file.Write(entry.Data); err != nil {
		return err
	}
	if err := file.Chmod(entry.Mode); err != nil {
		return err
	}
	return file.Sync()
}

func (s staged) swap() error {
	if s.temporary != "" {
		return hostfs.PathError("replace", s.path, os.Rename(s.temporary, s.host))
	}
	if err := os.Remove(s.host); !errors.Is(err, fs.ErrNotExist) {
		return hostfs.PathError("remove", s.path, err)
	}
	return nil
}

func (s staged) sync() error {
	return hostfs.PathError("sync the directory of", s.path, syncDir(filepath.Dir(s.host)))
}

func (s staged) discard() {
	if s.temporary != "" {
		_ = os.Remove(s.temporary) // gone already after a swap
	}
}

func syncDir(host string) error {
	dir, err := os.Open(host)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// MakeDir creates a directory, given by its host path, so that it survives a power cut.
// Missing parents are created readable by all.
func MakeDir(host string, mode fs.FileMode) error {
	host = filepath.Clean(host)
	if _, err := os.Lstat(host); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(host)
	if err := MakeDir(parent, 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(host, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// Sweep removes what a killed run left staged in the directories. The caller must hold the lock.
func Sweep(root hostfs.Root, dirs ...string) {
	for _, dir := range dirs {
		entries, _ := root.ReadDir(dir, maxSweptEntries) // litter harms nothing, so neither does a failure
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), stagedSuffix) {
				_ = Write(root, filepath.Join(dir, entry.Name()), hostfs.Entry{Kind: hostfs.Absent})
			}
		}
	}
}
