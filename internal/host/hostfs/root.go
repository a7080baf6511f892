// Package hostfs reads a node's files below a root directory that no path or link can leave.
//
// Every path given to or reported by this package is the one the node itself would use.
package hostfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// MaxFileSize is the most that is read of any one file. Real ones hold a few kilobytes.
const MaxFileSize = 1 << 20

var (
	// ErrTooLarge means that a file is larger than MaxFileSize. Every TooLargeError matches it.
	ErrTooLarge error = TooLargeError{Limit: MaxFileSize}
	// ErrNotRegular means that a directory, FIFO, socket or device is in a file's place.
	ErrNotRegular = errors.New("not a regular file")
)

// TooLargeError means that a file is larger than Limit, which is a whole number of MiB, in bytes.
type TooLargeError struct{ Limit int }

func (e TooLargeError) Error() string {
	return fmt.Sprintf("larger than the limit of %d MiB", e.Limit>>20)
}

// Is reports whether target is ErrTooLarge.
func (TooLargeError) Is(target error) bool { return target == ErrTooLarge }

// Root is a node's file system. The zero value is this machine's.
type Root struct {
	dir     string // empty for "/"
	overlay overlay
	trace   func(text string) // nil unless WithTrace has set it
}

// New returns the file system below dir. An empty dir means "/".
func New(dir string) (Root, error) {
	if dir == "" {
		return Root{}, nil
	}
	// Links in dir are left to the kernel: /proc/PID/root reads as "/", wherever it leads.
	absolute, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(absolute + "/")
	}
	if err != nil {
		return Root{}, fmt.Errorf("cannot use %s as the root directory: %w", dir, cause(err))
	}
	return Root{dir: strings.TrimSuffix(absolute, "/")}, nil
}

// IsHost reports whether the root is this process's own "/".
func (r Root) IsHost() bool { return r.dir == "" }

// Dir returns the root directory as this process sees it.
func (r Root) Dir() string { return filepath.Clean(r.dir + "/") }

// Abs makes a path from our command line absolute. Under --rootfs the working directory is the root, as in kubeadm.
func (r Root) Abs(path string) string {
	if path == "" {
		return ""
	}
	if absolute, err := filepath.Abs(path); err == nil && r.IsHost() {
		return absolute
	}
	return filepath.Join("/", path)
}

// Resolve follows every link in path. The result need not exist.
func (r Root) Resolve(path string) (string, error) {
	host, err := r.HostPath(path)
	if err != nil {
		return "", err
	}
	return filepath.Clean("/" + strings.TrimPrefix(host, r.dir)), nil
}

// HostPath follows every link in path and returns where this process finds the result.
func (r Root) HostPath(path string) (string, error) {
	host, err := securejoin.SecureJoinVFS(r.Dir(), path, r.overlay)
	return host, PathError("resolve", path, err)
}

// HostEntryPath is like HostPath, but does not follow a link in the last element of path.
func (r Root) HostEntryPath(path string) (string, error) {
	dir, name := filepath.Split(filepath.Clean("/" + path))
	host, err := r.HostPath(dir)
	return filepath.Join(host, name), err
}

// Stat describes the file that path leads to.
func (r Root) Stat(path string) (fs.FileInfo, error) {
	_, info, err := r.find("stat", path)
	return info, err
}

// find describes the file that path leads to, and returns a name for it whose last element is no link.
func (r Root) find(op, path string) (string, fs.FileInfo, error) {
	if r.kernelResolves(path) {
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, info, PathError(op, path, err)
		}
	}
	host, err := r.HostPath(path)
	if err != nil {
		return "", nil, err
	}
	info, err := r.overlay.Lstat(host)
	return host, info, PathError(op, path, err)
}

// Exists reports whether path leads to anything.
func (r Root) Exists(path string) bool {
	_, err := r.Stat(path)
	return err == nil
}

// OutOfView reports whether a file is missing because a whole tree, such as /opt or /etc/ssl, is missing. The agent's
// pod mounts only some of the node's directories, and must not report a file in an unmounted directory as lost.
func (r Root) OutOfView(path string) bool {
	if path == "" || r.IsHost() {
		return false
	}
	nearest, err := r.Resolve(path)
	if err != nil {
		return false
	}
	for nearest != "/" && !r.Exists(nearest) {
		nearest = filepath.Dir(nearest)
	}
	return slices.Contains([]string{"/", "/run", "/var", "/var/lib"}, nearest) ||
		slices.Contains([]string{"/etc", "/lib", "/usr", "/usr/lib"}, nearest) && r.IsPartial()
}

// IsPartial reports whether the root has only parts of the node's /etc, as in the agent's pod. A complete /etc has a
// passwd file.
func (r Root) IsPartial() bool { return !r.IsHost() && !r.Exists("/etc/passwd") }

// ReadFile reads a regular file of at most MaxFileSize. It never blocks on a FIFO or opens a device.
func (r Root) ReadFile(path string) ([]byte, error) { return r.ReadFileUpTo(path, MaxFileSize) }

// ReadFileUpTo is ReadFile with another limit, in bytes.
func (r Root) ReadFileUpTo(path string, limit int) (data []byte, err error) {
	defer func() { r.traceRead(path, len(data), "bytes", err) }()
	host, info, err := r.find("read", path)
	if err != nil {
		return nil, err
	}
	data, err = r.readRegular(host, info, limit)
	return data, PathError("read", path, err)
}

// ReadEnds returns the first and the last size bytes of a regular file of any length, such as a log.
func (r Root) ReadEnds(path string, size int64) (head, tail []byte, err error) {
	defer func() { r.traceRead(path, len(head)+len(tail), "bytes", err) }()
	host, info, err := r.find("read", path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, PathError("read", path, ErrNotRegular)
	}
	file, err := os.OpenFile(host, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, nil, PathError("read", path, err)
	}
	defer file.Close()
	if head, err = io.ReadAll(io.NewSectionReader(file, 0, size)); err == nil {
		tail, err = io.ReadAll(io.NewSectionReader(file, max(info.Size()-size, 0), size))
	}
	return head, tail, PathError("read", path, err)
}

// ReadDir lists a directory in lexical order, and refuses one with more than limit entries.
func (r Root) ReadDir(path string, limit int) (entries []fs.DirEntry, err error) {
	defer func() { r.traceRead(path, len(entries), "entries", err) }()
	host := path
	if !r.kernelResolves(path) {
		if host, err = r.HostPath(path); err != nil {
			return nil, err
		}
	}
	dir, err := os.OpenFile(host, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, PathError("list", path, err)
	}
	defer dir.Close()
	entries, err = dir.ReadDir(limit + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, PathError("list", path, err)
	}
	if len(entries) > limit {
		return nil, PathError("list", path, fmt.Errorf("more than the limit of %d entries", limit))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

func (r Root) readRegular(host string, info fs.FileInfo, limit int) ([]byte, error) {
	if !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	if entry, ok := r.overlay[host]; ok {
		return entry.Data, nil
	}
	if info.Size() > int64(limit) {
		return nil, TooLargeError{limit}
	}
	// The flags cover a file that is swapped after the check above.
	file, err := os.OpenFile(host, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadUpTo(file, limit)
}

// ReadLimited reads all of a stream, and refuses one longer than MaxFileSize.
func ReadLimited(stream io.Reader) ([]byte, error) { return ReadUpTo(stream, MaxFileSize) }

// ReadUpTo is ReadLimited with another limit, in bytes.
func ReadUpTo(stream io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, int64(limit)+1))
	if len(data) > limit {
		return nil, TooLargeError{limit}
	}
	return data, err
}

// PathError restates a failed system call with the path as the node sees it, and not as this process does. It returns
// nil if err is nil.
func PathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: cause(err)}
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

// SameFile reports whether two paths lead to the same one, after any links.
func (r Root) SameFile(a, b string) bool {
	realA, errA := r.Resolve(a)
	realB, errB := r.Resolve(b)
	return errA == nil && errB == nil && realA == realB
}

// kernelResolves reports whether the kernel may follow the links in path. No link can leave this machine's own root.
// The kernel needs one system call, where HostPath needs one for each element of the path.
func (r Root) kernelResolves(path string) bool {
	return r.IsHost() && len(r.overlay) == 0 && filepath.IsAbs(path)
}

// TargetName returns the name, without its directory, of the existing file to which path leads. It is faster than
// Resolve.
func (r Root) TargetName(path string) (string, error) {
	host, _, err := r.find("stat", path)
	return filepath.Base(host), err
}
