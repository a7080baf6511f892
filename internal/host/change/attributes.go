package change

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// Backups do not store extended attributes. They pass from each file to the one that replaces it,
// in a rollback as in any other change.
const (
	// In a file with an ACL, the group bits of the mode are the ACL's mask: the most that its named
	// users and groups may do. The same mode without the ACL gives those rights to the file's group.
	aclAttribute     = "system.posix_acl_access"
	selinuxAttribute = "security.selinux"

	groupBits fs.FileMode = 0o070

	maxAttributeSize = 64 << 10 // Linux's limit for a value, and for a list of names
)

// contentAttributes apply to a file's exact content, so they must not be copied to new content.
var contentAttributes = []string{"security.ima", "security.evm", "security.capability"}

// copyAttributes gives a new, private file the extended attributes and the ACL of the entry at the
// host path from, which need not exist. The file never has more rights than mode gives.
func copyAttributes(from string, to *os.File, mode fs.FileMode) error {
	fd := int(to.Fd())
	// The new file may have inherited a default ACL from its directory. Mode 0600 masks that ACL for now, but it would
	// take effect with the final mode.
	if _, err := unix.Fgetxattr(fd, aclAttribute, nil); !isAbsent(err) {
		if err := unix.Fremovexattr(fd, aclAttribute); err != nil {
			return fmt.Errorf("cannot remove the ACL that it inherits from its directory: %w", err)
		}
	}

	list := make([]byte, maxAttributeSize)
	size, err := unix.Llistxattr(from, list)
	if isAbsent(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot list its extended attributes: %w", err)
	}
	for name := range strings.SplitSeq(string(list[:size]), "\x00") {
		if name == "" || name == aclAttribute || slices.Contains(contentAttributes, name) {
			continue
		}
		if err := copyAttribute(from, to, name); err != nil {
			return fmt.Errorf("cannot keep its extended attribute %q: %w", name, err)
		}
	}

	// The ACL comes last, because it may take away the right to set the others.
	acl, err := readAttribute(from, aclAttribute)
	if err == nil && acl != nil {
		setACLMode(acl, mode)
		err = unix.Fsetxattr(fd, aclAttribute, acl, 0)
	}
	if err != nil {
		return fmt.Errorf("cannot keep its ACL: %w", err)
	}
	return nil
}

func copyAttribute(from string, to *os.File, name string) error {
	value, err := readAttribute(from, name)
	if err != nil || value == nil {
		return err
	}
	// Setting a security label can need a privilege, even if the new file was given the same one.
	if present, err := readAttribute(to.Name(), name); err == nil && present != nil && bytes.Equal(present, value) {
		return nil
	}
	err = unix.Fsetxattr(int(to.Fd()), name, value, 0)
	if name == selinuxAttribute && errors.Is(err, unix.ENOTSUP) {
		return nil // a file system mounted with one label for all files reports that label, but does not let it be set
	}
	return err
}

// readAttribute returns nil if the entry at the host path does not have the attribute.
func readAttribute(host, name string) ([]byte, error) {
	value := make([]byte, maxAttributeSize)
	size, err := unix.Lgetxattr(host, name, value)
	switch {
	case isAbsent(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return value[:size], nil
}

func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP)
}

// setACLMode does to an encoded ACL what chmod does. Setting the old ACL and then the mode would
// leave a moment in which one of its users could open a file that is about to hold a key.
func setACLMode(acl []byte, mode fs.FileMode) {
	// The layout is that of <linux/posix_acl_xattr.h>: a version, then entries of tag, rights and ID.
	const (
		headerSize, entrySize = 4, 8

		tagOwner, tagGroup, tagMask, tagOthers = 0x01, 0x04, 0x10, 0x20
	)
	entries := map[uint16][]byte{}
	for at := headerSize; at+entrySize <= len(acl); at += entrySize {
		entries[binary.LittleEndian.Uint16(acl[at:])] = acl[at : at+entrySize]
	}
	groupClass := uint16(tagMask)
	if entries[tagMask] == nil {
		groupClass = tagGroup
	}
	for tag, rights := range map[uint16]fs.FileMode{tagOwner: mode >> 6, groupClass: mode >> 3, tagOthers: mode} {
		if entry := entries[tag]; entry != nil {
			binary.LittleEndian.PutUint16(entry[2:], uint16(rights&0o7))
		}
	}
}

// hasEffectiveACL reports whether entry, which is what path holds, has an ACL that is not wholly masked.
func hasEffectiveACL(root hostfs.Root, path string, entry hostfs.Entry) (bool, error) {
	if entry.Kind != hostfs.File || entry.Mode&groupBits == 0 {
		return false, nil
	}
	host, err := root.HostEntryPath(path)
	if err != nil {
		return false, err
	}
	acl, err := readAttribute(host, aclAttribute)
	return acl != nil, hostfs.PathError("read the ACL of", path, err)
}
