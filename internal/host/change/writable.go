package change

import (
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// CheckWritable returns why not even root could create or replace path, or nil. It writes nothing.
func CheckWritable(root hostfs.Root, path string) error {
	if err := CheckMutable(root, path); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	host, err := root.HostPath(dir)
	if err != nil {
		return err
	}
	var disk unix.Statfs_t
	switch err := unix.Statfs(host, &disk); {
	case errors.Is(err, unix.ENOENT):
		return nil // the kubelet creates it
	case err != nil:
		return hostfs.PathError("examine", dir, err)
	}
	return checkDisk(dir, disk)
}

// checkDisk allows for file systems that report no total, as btrfs does for its inodes.
func checkDisk(dir string, disk unix.Statfs_t) error {
	switch {
	case disk.Flags&unix.ST_RDONLY != 0:
		return remedy.With(fmt.Errorf("%s is on a read-only file system", dir),
			"check the disk, because a failing disk becomes read-only, then mount the file system read-write again:  findmnt --target "+remedy.Quote(dir))
	case disk.Blocks > 0 && disk.Bfree == 0 || disk.Files > 0 && disk.Ffree == 0:
		return remedy.With(fmt.Errorf("the disk that holds %s is full", dir), "free space or inodes on that disk:  df -h --output=source,avail,iavail "+remedy.Quote(dir))
	}
	return nil
}
