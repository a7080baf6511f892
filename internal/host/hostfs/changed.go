package hostfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ChangedBetween reports whether path was written, moved into place or linked elsewhere after from, and no later than
// to. A later timestamp comes from a wrong clock, and is ignored.
func (r Root) ChangedBetween(path string, from, to time.Time) (bool, error) {
	between := func(t time.Time) bool { return t.After(from) && !t.After(to) }
	changed := func(info fs.FileInfo) bool {
		// Package managers, "mv" and "cp -p" preserve a file's modification time, but cannot preserve its ctime. A new
		// hard link also updates the ctime without changing the file, so the ctime counts only if there is one link.
		stat, isStat := info.Sys().(*syscall.Stat_t)
		return between(info.ModTime()) || isStat && stat.Nlink == 1 && between(time.Unix(stat.Ctim.Unix()))
	}
	target, err := r.Stat(path)
	if err != nil {
		return false, err
	}
	if changed(target) {
		return true, nil
	}
	host, err := r.HostEntryPath(path)
	if err != nil {
		return false, err
	}
	link, err := r.overlay.Lstat(host)
	return err == nil && changed(link), PathError("stat", path, err)
}

// WorldReadable reports whether every user may read the file, going by its mode and those of the directories above it.
func (r Root) WorldReadable(path string) bool {
	if info, err := r.Stat(path); err != nil || info.Mode()&0o004 == 0 {
		return false
	}
	path, err := r.Resolve(path)
	for err == nil && filepath.Dir(path) != "/" {
		path = filepath.Dir(path)
		var dir fs.FileInfo
		if dir, err = r.Stat(path); err == nil && dir.Mode()&0o001 == 0 {
			return false
		}
	}
	return err == nil
}

// Created returns when the entry at path was made, and when it was last written. It does not follow a link there.
// The error is errors.ErrUnsupported if the kernel or the file system does not record the time of creation.
func (r Root) Created(path string) (created, written time.Time, err error) {
	host, err := r.HostEntryPath(path)
	if err != nil {
		return created, written, err
	}
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, host, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_MTIME, &stat); err != nil {
		return created, written, PathError("stat", path, err)
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		return created, written, PathError("stat", path, errors.ErrUnsupported)
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)), nil
}
