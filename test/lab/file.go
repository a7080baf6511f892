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
	if pid := script(n.t, nil, "pid", n.Name); pid.Exit == 0 {
		return filepath.Join("/proc", strings.TrimSpace(pid.Stdout), "root")
	}
	return n.root()
}

func (n *Node) root() string { return filepath.Join(session.dir, "nodes", n.Name) }

// Read returns a file's content.
func (n *Node) Read(path string) []byte {
	n.t.Helper()
	content, err := os.ReadFile(n.resolve(path))
	check(n.t, err)
	return content
}

// Write gives a file this content and mode, and makes the directories above it.
func (n *Node) Write(path string, content []byte, mode fs.FileMode) {
	n.t.Helper()
	resolved := n.resolve(path)
	check(n.t, os.MkdirAll(filepath.Dir(resolved), 0o755))
	check(n.t, os.WriteFile(resolved, content, mode))
	check(n.t, os.Chmod(resolved, mode))
}

// Symlink makes path a link to target, in place of whatever is there.
func (n *Node) Symlink(target, path string) {
	n.t.Helper()
	link := n.Path(path)
	check(n.t, os.RemoveAll(link))
	check(n.t, os.Symlink(target, link))
}

// Remove deletes whatever matches the pattern, whose last element may hold wildcards.
func (n *Node) Remove(pattern string) {
	n.t.Helper()
	matches, err := filepath.Glob(n.Path(pattern))
	check(n.t, err)
	for _, match := range matches {
		check(n.t, os.RemoveAll(match))
	}
}

// Exists reports whether there is anything at the path, be it a dangling link.
func (n *Node) Exists(path string) bool {
	n.t.Helper()
	_, err := os.Lstat(n.Path(path))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	check(n.t, err)
	return true
}

// hostPath places a node's path below its root, whatever links lie on the way to it.
func hostPath(root, path string) (string, error) {
	dir, err := securejoin.SecureJoin(root, filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), err
}
