package hostfs

import (
	"bytes"
	"errors"
	"io/fs"
	"syscall"
	"time"
)

// Kind is the type of a directory entry.
type Kind string

// The kinds of entry. Backups store these values.
const (
	Absent  Kind = "absent"
	File    Kind = "file"
	Link    Kind = "link"
	Special Kind = "special" // a directory, FIFO, socket or device
)

// Entry is the state of one name in a directory. Backups store it.
type Entry struct {
	Kind    Kind        `json:"kind"`
	Data    []byte      `json:"data,omitempty"`
	Target  string      `json:"target,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	Owner   *Owner      `json:"owner,omitempty"` // nil for whoever writes it
	ModTime time.Time   `json:"-"`
}

// Owner is a file's user and group.
type Owner struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// SameContent reports whether both entries have the same kind, data and link target.
func (e Entry) SameContent(other Entry) bool {
	return e.Kind == other.Kind && e.Target == other.Target && bytes.Equal(e.Data, other.Data)
}

// Entry reads what is at path without following a link there. A missing entry is no error.
func (r Root) Entry(path string) (Entry, error) {
	host, err := r.HostEntryPath(path)
	if err != nil {
		return Entry{}, err
	}
	entry, err := r.entryAt(host)
	r.traceEntry(path, entry, err)
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{Kind: Absent}, nil
	}
	return entry, PathError("read", path, err)
}

func (r Root) entryAt(host string) (Entry, error) {
	info, err := r.overlay.Lstat(host)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Kind: Special, Mode: info.Mode().Perm(), ModTime: info.ModTime()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		entry.Owner = &Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
	}
	switch {
	case info.Mode().IsRegular():
		entry.Kind = File
		entry.Data, err = r.readRegular(host, info, MaxFileSize)
	case info.Mode()&fs.ModeSymlink != 0:
		entry.Kind = Link
		entry.Target, err = r.overlay.Readlink(host)
	}
	return entry, err
}
