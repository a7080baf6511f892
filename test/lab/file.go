package lab

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Path is where this machine sees a path of the node. A final symlink is not followed.
func (n *Node) Path(path string) string {
	n.t.Helper()
	resolved, err := hostPath(n.view(), path)
	check(n.t, err)
	return resolved
}

// resolve follows every symlink as the node would.
func (n *Node) resolve(path string) string {
	n.t.Helper()
	resolved, err := securejoin.SecureJoin(n.view(), path)
	check(n.t, err)
	return resolved
}

// view is the node's root, with its mounts while it is running.
func (n *Node) view() string {
	n.wantContainer()
	if pid := script(n.t, nil, "pid", n.Name); pid.Exit == 0 {
		return filepath.Join("/proc", strings.TrimSpace(pid.Stdout), "root")
	}
	return n.root()
}

func (n *Node) root() string { return filepath.Join(session.dir, "nodes", n.Name) }

// Read returns a file's content.
func (n *Node) Read(path string) []byte {
	n.t.Helper()
	content, err := n.files().read(path)
	check(n.t, err)
	return content
}

// Write gives a file this content and mode, and makes the directories above it.
func (n *Node) Write(path string, content []byte, mode fs.FileMode) {
	n.t.Helper()
	check(n.t, n.files().write(path, content, mode))
}

// Symlink makes path a link to target, in place of whatever is there.
func (n *Node) Symlink(target, path string) {
	n.t.Helper()
	check(n.t, n.files().symlink(target, path))
}

// Remove deletes whatever matches the pattern, whose last element may hold wildcards.
func (n *Node) Remove(pattern string) {
	n.t.Helper()
	check(n.t, n.files().remove(pattern))
}

// Exists reports whether there is anything at the path, be it a dangling link.
func (n *Node) Exists(path string) bool {
	n.t.Helper()
	_, err := n.files().typeOf(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	check(n.t, err)
	return true
}

// fileSystem is the way to a node's files. Paths are the node's own.
type fileSystem interface {
	read(path string) ([]byte, error)
	write(path string, content []byte, mode fs.FileMode) error
	symlink(target, path string) error
	remove(pattern string) error
	// typeOf does not follow a final link. It returns fs.ErrNotExist if there is nothing at the path.
	typeOf(path string) (fs.FileMode, error)
	// snapshot passes over paths that do not exist.
	snapshot(paths []string) (Files, error)
}

func (n *Node) files() fileSystem {
	if n.virtual() {
		return guestFiles{n}
	}
	return containerFiles{n}
}

// containerFiles are reached directly, whether or not the node is running.
type containerFiles struct{ node *Node }

func (c containerFiles) read(path string) ([]byte, error) { return os.ReadFile(c.node.resolve(path)) }

func (c containerFiles) write(path string, content []byte, mode fs.FileMode) error {
	resolved := c.node.resolve(path)
	if err := os.MkdirAll(filepath.Dir(resolved), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(resolved, content, mode); err != nil {
		return err
	}
	return os.Chmod(resolved, mode)
}

func (c containerFiles) symlink(target, path string) error {
	link := c.node.Path(path)
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	return os.Symlink(target, link)
}

func (c containerFiles) remove(pattern string) error {
	matches, err := filepath.Glob(c.node.Path(pattern))
	for _, match := range matches {
		err = errors.Join(err, os.RemoveAll(match))
	}
	return err
}

func (c containerFiles) typeOf(path string) (fs.FileMode, error) {
	info, err := os.Lstat(c.node.Path(path))
	if err != nil {
		return 0, err
	}
	return info.Mode().Type(), nil
}

func (c containerFiles) snapshot(paths []string) (Files, error) {
	files := Files{}
	for _, path := range paths {
		if err := files.record(c.node.Path(path), path, nil); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// hostPath places a node's path below its root, whatever links lie on the way to it.
func hostPath(root, path string) (string, error) {
	dir, err := securejoin.SecureJoin(root, filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), err
}
