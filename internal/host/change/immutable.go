package change

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// The inode flags of <linux/fs.h> that chattr +i and +a set. They stop root too.
const (
	immutableFlag  = 0x10
	appendOnlyFlag = 0x20
)

// CheckMutable returns an error if chattr has been used to keep path from being created, replaced or removed.
//
// Call it before a write, and not after a failure. The kernel says only "operation not permitted". Also, an append-only
// directory would accept the staged file, which may hold a key, and would then never allow it to be removed.
func CheckMutable(root hostfs.Root, path string) error {
	dir, err := root.Resolve(filepath.Dir(path))
	if err != nil {
		return err
	}
	if err := checkInodeFlags(root, filepath.Join(dir, filepath.Base(path)), immutableFlag|appendOnlyFlag); err != nil {
		return err
	}
	// Missing directories will be created, which an append-only parent allows.
	forbidden := uint32(immutableFlag | appendOnlyFlag)
	for dir != "/" && !root.Exists(dir) {
		dir, forbidden = filepath.Dir(dir), immutableFlag
	}
	return checkInodeFlags(root, dir, forbidden)
}

func checkInodeFlags(root hostfs.Root, path string, forbidden uint32) error {
	host, err := root.HostEntryPath(path)
	if err != nil {
		return err
	}
	var state, letters string
	switch inodeFlags(host) & forbidden {
	case immutableFlag:
		state, letters = "immutable", "i"
	case appendOnlyFlag:
		state, letters = "append-only", "a"
	case immutableFlag | appendOnlyFlag:
		state, letters = "immutable and append-only", "ia"
	default:
		return nil
	}
	return remedy.Final(fmt.Errorf("%s is %s (chattr +%s), so not even root can change it", path, state, letters),
		fmt.Sprintf("remove the attribute, then run this again:  chattr -%s %s", letters, remedy.Quote(path)))
}

// inodeFlags returns 0 if the flags cannot be read. The write then goes ahead, and reports its own failure.
func inodeFlags(host string) uint32 {
	// Only files and directories have flags, and opening a device could have an effect.
	if info, err := os.Lstat(host); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return 0
	}
	file, err := os.OpenFile(host, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return 0
	}
	defer file.Close()
	flags, _ := unix.IoctlGetUint32(int(file.Fd()), unix.FS_IOC_GETFLAGS)
	return flags
}

// ExplainRefusal returns CheckMutable's error in place of err, if that is why path could not be created.
func ExplainRefusal(root hostfs.Root, path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		if cause := CheckMutable(root, path); cause != nil {
			return cause
		}
	}
	return err
}
