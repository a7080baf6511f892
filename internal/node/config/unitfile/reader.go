package unitfile

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	maxFiles   = 256
	maxBytes   = 2 << 20
	maxEntries = 10_000 // in one directory, or in all those that a wildcard spans
)

// Reader reads a node's systemd files. It limits their total number and size to more than any real unit needs.
type Reader struct {
	Root hostfs.Root
	// CommandKey becomes that of each Service that Load returns.
	CommandKey string
	// Paths lists the files that have been read.
	Paths []string

	files, bytes, entries int
}

// read gives nothing for a file that is masked by a link to /dev/null, whether or not the root has one.
func (r *Reader) read(file string) ([]byte, error) {
	if target, _ := r.Root.Resolve(file); target == "/dev/null" {
		return nil, nil
	}
	data, err := r.Root.ReadFile(file)
	if err != nil {
		return nil, err
	}
	r.Paths = append(r.Paths, file)
	r.files, r.bytes = r.files+1, r.bytes+len(data)
	if r.files > maxFiles || r.bytes > maxBytes {
		return nil, fmt.Errorf("%s exceeds the limit of %d unit and environment files, or of %d MiB in total", file, maxFiles, maxBytes>>20)
	}
	return data, nil
}

// list gives nothing for a directory that is not there.
func (r *Reader) list(dir string) ([]fs.DirEntry, error) {
	entries, err := r.Root.ReadDir(dir, maxEntries)
	if absent(err) {
		return nil, nil
	}
	r.entries += len(entries)
	if r.entries > maxEntries {
		return nil, fmt.Errorf("%s exceeds the limit of %d entries for all directories together", dir, maxEntries)
	}
	return entries, err
}

// skipped reports whether systemd would skip a file that we could not read. systemd would not skip a file that is only
// too large for us, or that we lack permission to read.
func (r *Reader) skipped(file string, err error) bool {
	if errors.Is(err, hostfs.ErrNotRegular) {
		info, err := r.Root.Stat(file)
		return err == nil && info.IsDir()
	}
	return absent(err)
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// glob expands wildcards in lexical order. Without one, it returns the pattern whether or not that exists.
func (r *Reader) glob(pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}, nil
	}
	dirs, err := r.glob(path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	wanted := strings.ReplaceAll(path.Base(pattern), "[!", "[^")
	var matches []string
	for _, dir := range dirs {
		entries, err := r.list(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			hidden := entry.Name()[0] == '.' && wanted[0] != '.'
			if matched, _ := path.Match(wanted, entry.Name()); matched && !hidden {
				matches = append(matches, path.Join(dir, entry.Name()))
			}
		}
	}
	return matches, nil
}

// systemdVersion reads the version from the name of systemd's private library. It is 0 if there is none.
func (r *Reader) systemdVersion() int {
	for _, dir := range []string{"/usr/lib/systemd", "/usr/lib64/systemd", "/lib/systemd", "/usr/lib/*-linux-*/systemd"} {
		libraries, _ := (&Reader{Root: r.Root}).glob(dir + "/libsystemd-shared-[0-9][0-9][0-9]*")
		for _, library := range libraries {
			version, _ := strconv.Atoi(strings.TrimPrefix(path.Base(library), "libsystemd-shared-")[:3])
			return version
		}
	}
	return 0
}
