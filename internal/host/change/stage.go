package change

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// stagedSuffix is fixed, unlike renameio's random names, so that a later run can find a key that a killed run left
// behind.
const stagedSuffix = ".kubeadm-finalize-tmp"

const maxSweptEntries = 1 << 20

// staged is new content that waits on the same mount as its destination.
type staged struct {
	path      string // as the node sees it, for errors
	host      string
	temporary string // empty for a removal
}

// stage prepares an entry. earlier is how many entries already wait for the same path.
func stage(root hostfs.Root, path string, entry hostfs.Entry, earlier int) (staged, error) {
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
	step.temporary = filepath.Join(dir, strings.Repeat(".", 1+earlier)+name+stagedSuffix)
	step.discard()
	if err = MakeDir(dir, 0o755); err == nil {
		if entry.Kind == hostfs.Link {
			err = os.Symlink(entry.Target, step.temporary)
		} else {
			err = step.writeFile(root, entry)
		}
	}
	if err != nil {
		step.discard()
	}
	return step, hostfs.PathError("write", path, err)
}

func (s *staged) writeFile(root hostfs.Root, entry hostfs.Entry) error {
	file, err := os.OpenFile(s.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	s.shelter(root)
	if entry.Owner != nil {
		// Only root can change a file's owner. A process that is not root is not writing for a real kubelet, so it
		// ignores the failure.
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

// shelters are the directories below /etc/kubernetes that "kubeadm reset" empties. The directory that fewer pods mount
// comes first. The kubelet ignores a manifest whose name starts with a dot.
var shelters = []string{
	filepath.Join(constants.KubernetesDir, constants.ManifestsSubDirName),
	filepath.Join(constants.KubernetesDir, constants.DefaultCertificateDir),
}

// shelter moves a temporary file from /etc/kubernetes into one of the shelters while the file is still empty.
//
// In /etc/kubernetes, "kubeadm reset" removes only the names that it knows. If a run were killed while writing a
// kubeconfig, the temporary file with its key would survive a reset. If this rename works, the later rename to the
// destination works too. If no shelter is on the same mount, the file stays where it is.
func (s *staged) shelter(root hostfs.Root) {
	if dir, err := root.HostPath(constants.KubernetesDir); err != nil || dir != filepath.Dir(s.host) {
		return
	}
	name := filepath.Base(s.temporary)
	for _, shelter := range shelters {
		path := filepath.Join(shelter, name)
		host, err := root.HostEntryPath(path)
		if err == nil && CheckMutable(root, path) == nil && os.Rename(s.temporary, host) == nil {
			s.temporary = host
			return
		}
	}
}

func (s *staged) swap() error {
	if s.temporary != "" {
		return hostfs.PathError("replace", s.path, os.Rename(s.temporary, s.host))
	}
	if err := os.Remove(s.host); !errors.Is(err, fs.ErrNotExist) {
		return hostfs.PathError("remove", s.path, err)
	}
	return nil
}

func (s *staged) sync() error {
	return hostfs.PathError("sync the directory of", s.path, syncDir(filepath.Dir(s.host)))
}

func (s *staged) discard() {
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

// Leftovers lists the temporary files that a killed run left behind while it was writing to these directories.
func Leftovers(root hostfs.Root, dirs ...string) (paths []string) {
	if slices.Contains(dirs, constants.KubernetesDir) {
		dirs = slices.Concat(dirs, shelters)
	}
	for _, dir := range dirs {
		entries, _ := root.ReadDir(dir, maxSweptEntries) // most nodes lack some of the directories
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), stagedSuffix) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// Sweep removes the Leftovers, as far as it can. The caller must hold the lock.
func Sweep(root hostfs.Root, dirs ...string) {
	for _, path := range Leftovers(root, dirs...) {
		_ = Write(root, path, hostfs.Entry{Kind: hostfs.Absent}) // a repair must go on; the end of the run tries again, and reports a failure
	}
}

// create makes an Exclusive edit. With O_EXCL the kernel refuses whatever is at the path, and follows no link.
func create(root hostfs.Root, edit Edit) error {
	host, err := root.HostEntryPath(edit.Path)
	if err != nil {
		return err
	}
	if err := MakeDir(filepath.Dir(host), 0o755); err != nil {
		return hostfs.PathError("create", edit.Path, err)
	}
	file, err := os.OpenFile(host, os.O_WRONLY|os.O_CREATE|os.O_EXCL, edit.After.Mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s has %w", edit.Path, ErrStale)
	}
	if err != nil {
		return hostfs.PathError("create", edit.Path, err)
	}
	defer file.Close()
	if _, err = file.Write(edit.After.Data); err == nil {
		err = errors.Join(file.Sync(), syncDir(filepath.Dir(host)))
	}
	if err != nil {
		return errors.Join(hostfs.PathError("write", edit.Path, err), os.Remove(host))
	}
	return nil
}
