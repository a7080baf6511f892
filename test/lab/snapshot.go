package lab

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Files are a node's files, directories and links at one moment, by their path on the node.
type Files map[string]File

// File is one entry of Files.
type File struct {
	Mode     fs.FileMode
	UID, GID int
	ModTime  time.Time
	// Sum is the SHA-256 of a file's content or a link's target.
	Sum [sha256.Size]byte

	content []byte
}

// Changes lists the paths that were added, removed, or given another content, mode or owner.
func (files Files) Changes(after Files) []string { return files.differences(after, File.same) }

// Touched is Changes, plus the paths with another time stamp.
func (files Files) Touched(after Files) []string {
	return files.differences(after, func(a, b File) bool { return a.same(b) && a.ModTime.Equal(b.ModTime) })
}

func (files Files) differences(after Files, equal func(a, b File) bool) []string {
	all := Files{}
	maps.Copy(all, files)
	maps.Copy(all, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return equal(files[path], after[path]) })
}

func (f File) same(other File) bool {
	return f.Mode == other.Mode && f.UID == other.UID && f.GID == other.GID && f.Sum == other.Sum
}

// Snapshot records everything below the paths: by default /etc/kubernetes and the kubelet's certificate directory.
func (n *Node) Snapshot(paths ...string) Files {
	n.t.Helper()
	if len(paths) == 0 {
		paths = []string{"/etc/kubernetes", CertDir}
	}
	files, err := n.files().snapshot(paths)
	check(n.t, err)
	return files
}

// state is the node's whole disk, but for what running programs own.
func (n *Node) state() Files {
	n.t.Helper()
	n.wantContainer()
	files := Files{}
	check(n.t, files.record(n.root(), "/", []string{
		"/var/log", "/var/lib/containerd", "/var/lib/etcd", "/var/lib/cni", "/var/lib/kubelet/pods", "/var/tmp",
	}))
	return files
}

// restore rewrites only what differs, and in place, because static pods have these files mounted.
func (n *Node) restore(saved Files) {
	n.t.Helper()
	now := n.state()
	for _, path := range saved.Changes(now) {
		file, wanted := saved[path]
		target, err := hostPath(n.root(), path)
		check(n.t, err)
		if !wanted || file.Mode.Type() != now[path].Mode.Type() || file.Mode.Type() == fs.ModeSymlink {
			if err := os.RemoveAll(target); !errors.Is(err, syscall.ENOTDIR) {
				check(n.t, err)
			}
		}
		if wanted {
			check(n.t, file.write(target))
		}
	}
}

func (files Files) record(source, name string, skip []string) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		onNode := filepath.Join(name, strings.TrimPrefix(path, source))
		if slices.Contains(skip, onNode) {
			return fs.SkipDir
		}
		if err == nil && entry.Type() != fs.ModeSocket {
			var file File
			if file, err = readFile(path); err == nil {
				files[onNode] = file
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // never there, or gone since its directory was listed
			return nil
		}
		return err
	})
}

func readFile(path string) (File, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return File{}, err
	}
	file := File{Mode: info.Mode(), ModTime: info.ModTime()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		file.UID, file.GID = int(stat.Uid), int(stat.Gid)
	}
	switch info.Mode().Type() {
	case 0:
		file.content, err = os.ReadFile(path)
	case fs.ModeSymlink:
		var target string
		target, err = os.Readlink(path)
		file.content = []byte(target)
	}
	file.Sum = sha256.Sum256(file.content)
	return file, err
}

func (f File) write(path string) error {
	var err error
	switch f.Mode.Type() {
	case fs.ModeSymlink:
		return os.Symlink(string(f.content), path)
	case fs.ModeDir:
		err = os.MkdirAll(path, f.Mode)
	default:
		err = os.WriteFile(path, f.content, f.Mode)
	}
	return errors.Join(err, os.Chown(path, f.UID, f.GID), os.Chmod(path, f.Mode))
}
