package hostfs

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"
)

// With returns a view in which path holds entry, so that a change can be checked before it is made. Nothing is written,
// and ReadDir still lists only what is on disk.
func (r Root) With(path string, entry Entry) (Root, error) {
	host, err := r.HostEntryPath(path)
	if err != nil {
		return Root{}, err
	}
	view := overlay{}
	maps.Copy(view, r.overlay)
	view[host] = entry
	r.overlay = view
	return r, nil
}

// overlay holds in-memory entries, by host path, that hide the entries on disk. It is a securejoin.VFS.
type overlay map[string]Entry

func (o overlay) Lstat(host string) (fs.FileInfo, error) {
	entry, ok := o[filepath.Clean(host)]
	switch {
	case !ok:
		return os.Lstat(host)
	case entry.Kind == Absent:
		return nil, fs.ErrNotExist
	}
	return entryInfo{filepath.Base(host), entry}, nil
}

func (o overlay) Readlink(host string) (string, error) {
	if entry, ok := o[filepath.Clean(host)]; ok {
		return entry.Target, nil
	}
	return os.Readlink(host)
}

type entryInfo struct {
	name  string
	entry Entry
}

func (i entryInfo) Name() string       { return i.name }
func (i entryInfo) Size() int64        { return int64(len(i.entry.Data)) }
func (i entryInfo) ModTime() time.Time { return i.entry.ModTime }
func (i entryInfo) IsDir() bool        { return false }
func (i entryInfo) Sys() any           { return nil }

func (i entryInfo) Mode() fs.FileMode {
	if i.entry.Kind == Link {
		return fs.ModeSymlink
	}
	return i.entry.Mode
}
