package change

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const lockRetry = 10 * time.Millisecond

// Update replaces a file that the user has named, following any link to it. decide receives the current entry, which
// has no data if there is no file. It returns the new content, or nil to leave the file unchanged. Concurrent updates
// of one file run one at a time. The file keeps its owner and its ACL.
func Update(ctx context.Context, root hostfs.Root, path string, mode os.FileMode, decide func(present hostfs.Entry) ([]byte, error)) error {
	const next = "specify a regular file in a directory that you can write to"
	path, err := root.Resolve(path)
	if err != nil {
		return remedy.With(err, next)
	}
	unlock, err := lockDir(ctx, root, filepath.Dir(path))
	if err != nil {
		if ctx.Err() == nil {
			err = remedy.With(err, next)
		}
		return err
	}
	defer unlock()

	present, err := root.Entry(path)
	if err == nil && present.Kind != hostfs.File && present.Kind != hostfs.Absent {
		err = hostfs.PathError("replace", path, hostfs.ErrNotRegular)
	}
	if err != nil {
		return remedy.With(err, next)
	}
	content, err := decide(present)
	if err != nil || content == nil {
		return err
	}
	hasACL, err := hasEffectiveACL(root, path, present)
	if err != nil {
		return remedy.With(err, next)
	}
	if hasACL && len(present.Data) > 0 {
		// Keep the mask, so that those who were allowed to read the old content can read the new.
		mode = mode&^groupBits | present.Mode&groupBits
	}
	return remedy.With(Write(root, path, hostfs.Entry{Kind: hostfs.File, Data: content, Mode: mode, Owner: present.Owner}), next)
}

// lockDir locks the directory itself. A lock on the file would not survive the file's replacement, and a separate lock
// file would clutter the user's directory.
func lockDir(ctx context.Context, root hostfs.Root, dir string) (unlock func(), err error) {
	host, err := root.HostPath(dir)
	if err != nil {
		return nil, err
	}
	if err := MakeDir(host, 0o755); err != nil {
		return nil, ExplainRefusal(root, dir, hostfs.PathError("create", dir, err))
	}
	lock := flock.New(host, flock.SetFlag(os.O_RDONLY|syscall.O_DIRECTORY))
	if locked, err := lock.TryLockContext(ctx, lockRetry); !locked {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("cannot lock the directory %s: %w", dir, context.Cause(ctx))
		}
		return nil, hostfs.PathError("lock", dir, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
