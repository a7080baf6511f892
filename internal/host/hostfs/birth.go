package hostfs

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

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
