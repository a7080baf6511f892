// Package ledger stores what one run must pass on to the next: pending restarts and checks, a pending key, and backups.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Dir holds our own state. "kubeadm reset" leaves it, so it must hold no key or token.
const Dir = "/var/lib/kubeadm-finalize"

// formatVersion is stored in every file. See docs/state.md before changing what any of them holds.
const formatVersion = 1

// maxBackupSize leaves room for the largest change. A backup holds each file twice, in base64, so
// a file at its limit takes 2.7 MiB. A change has fewer than twenty files: kubeadm's eleven leaf
// certificates, kubelet.conf, and a few in the kubelet's certificate directory.
const maxBackupSize = 64 * hostfs.MaxFileSize

const lockRetry = 20 * time.Millisecond

var (
	// ErrBusy means that another run holds the lock.
	ErrBusy    = errors.New("another kubeadm-finalize is changing this node")
	errDamaged = errors.New("it is damaged")
)

// Ledger is the state directory of one node. Anyone may read it; writers must hold the lock.
type Ledger struct{ Root hostfs.Root }

// Lock takes the node's lock, which the kernel frees if the process dies. With wait it keeps
// trying until ctx ends.
func (f Ledger) Lock(ctx context.Context, wait bool) (unlock func(), err error) {
	path := filepath.Join(Dir, "lock")
	if err := makePrivateDir(f.Root, Dir); err != nil {
		return nil, err
	}
	host, err := f.Root.HostPath(path)
	if err != nil {
		return nil, err
	}
	if info, err := f.Root.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, remedy.With(hostfs.PathError("lock", path, hostfs.ErrNotRegular), "remove it, then run this again")
	}
	lock := flock.New(host)
	locked, err := lock.TryLock()
	if err == nil && !locked && wait {
		locked, _ = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return nil, change.ExplainRefusal(f.Root, path, hostfs.PathError("lock", path, err))
	}
	if !locked {
		return nil, remedy.With(ErrBusy, "wait for the other run to finish, then run this again")
	}
	change.Sweep(f.Root, append([]string{Dir, backupDir}, keyDirs...)...)
	return func() { _ = lock.Unlock() }, nil
}

type envelope[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

// sizeLimit is the same for writing and reading, so that whatever is saved can be loaded.
func sizeLimit(path string) int {
	if filepath.Dir(path) == backupDir || strings.HasPrefix(filepath.Base(path), backupPrefix) {
		return maxBackupSize
	}
	return hostfs.MaxFileSize
}

func load[T any](root hostfs.Root, path string) (content T, err error) {
	data, err := root.ReadFileUpTo(path, sizeLimit(path))
	if err != nil {
		return content, err
	}
	var stored envelope[json.RawMessage]
	if json.Unmarshal(hostfs.Text(data), &stored) == nil && stored.Version > formatVersion {
		return content, remedy.With(fmt.Errorf("%s has format version %d, but this release reads only versions up to %d", path, stored.Version, formatVersion),
			"use the release of kubeadm-finalize that wrote it, or a later one")
	}
	if json.Unmarshal(stored.Content, &content) != nil {
		var nothing T
		return nothing, hostfs.PathError("read", path, errDamaged)
	}
	return content, nil
}

// loadOrEmpty treats a missing or damaged record as empty. It is for records that must not block a repair, because
// losing them at worst repeats a step.
func loadOrEmpty[T any](root hostfs.Root, path string) (T, error) {
	content, err := load[T](root, path)
	for _, harmless := range []error{fs.ErrNotExist, errDamaged, hostfs.ErrNotRegular, hostfs.ErrTooLarge} {
		if errors.Is(err, harmless) {
			return content, nil
		}
	}
	return content, err
}

func encode[T any](content T) ([]byte, error) {
	data, err := json.MarshalIndent(envelope[T]{formatVersion, content}, "", "  ")
	return append(data, '\n'), err
}

func save[T any](root hostfs.Root, path string, content T) error {
	data, err := encode(content)
	if err != nil {
		return err
	}
	return write(root, path, data)
}

func write(root hostfs.Root, path string, data []byte) error {
	if limit := sizeLimit(path); len(data) > limit {
		return hostfs.PathError("write", path, hostfs.TooLargeError{Limit: limit})
	}
	if err := makePrivateDir(root, filepath.Dir(path)); err != nil {
		return err
	}
	return change.Write(root, path, hostfs.Entry{Kind: hostfs.File, Data: data, Mode: 0o600})
}

func remove(root hostfs.Root, path string) error {
	// On a read-only mount, even removing a file that does not exist is an error.
	if _, err := lstat(root, path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return change.Write(root, path, hostfs.Entry{Kind: hostfs.Absent})
}

func lstat(root hostfs.Root, path string) (fs.FileInfo, error) {
	host, err := root.HostEntryPath(path)
	if err != nil {
		return nil, err
	}
	return os.Lstat(host)
}

// WriteFailed adds a next step to a failed write, unless the error already has one or the write only needs a retry. It
// returns nil if err is nil.
func WriteFailed(err error) error {
	if remedy.Of(err) != "" || errors.Is(err, change.ErrStale) {
		return err
	}
	return remedy.With(err, "make sure that the directory is writable and its disk is not full, then run this again")
}
