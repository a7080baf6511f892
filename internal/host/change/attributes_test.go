package change

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	accessName  = "system.posix_acl_access"
	defaultName = "system.posix_acl_default"
)

// oneReader is what "setfacl -m u:12:r" makes of a 0600 file, with the given mask.
func oneReader(mask byte) []byte {
	return []byte{
		2, 0, 0, 0,
		0x01, 0, 6, 0, 0xff, 0xff, 0xff, 0xff, // user::rw-
		0x02, 0, 4, 0, 12, 0, 0, 0, // user:12:r--
		0x04, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, // group::---
		0x10, 0, mask, 0, 0xff, 0xff, 0xff, 0xff,
		0x20, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, // other::---
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func give(t *testing.T, root hostfs.Root, path, name string, value []byte) {
	t.Helper()
	err := unix.Setxattr(root.Dir()+path, name, value, 0)
	if errors.Is(err, unix.ENOTSUP) {
		t.Skipf("the temporary directory does not support %s", name)
	}
	must(t, err)
}

// wantAttribute takes nil for an attribute that must be absent.
func wantAttribute(t *testing.T, root hostfs.Root, path, name string, want []byte) {
	t.Helper()
	got := make([]byte, 100)
	size, err := unix.Getxattr(root.Dir()+path, name, got)
	if errors.Is(err, unix.ENODATA) {
		size, err = 0, nil
	}
	must(t, err)
	if !bytes.Equal(got[:size], want) {
		t.Errorf("%s of %s is %x, want %x", name, path, got[:size], want)
	}
}

func TestARewriteAndItsRollbackKeepTheACLAndAttributes(t *testing.T) {
	root, edits := fixture(t)
	give(t, root, "/d/conf", accessName, oneReader(4))
	give(t, root, "/d/conf", "user.origin", []byte("installer"))
	for _, step := range [][]Edit{edits, Reverse(edits)} {
		must(t, Apply(root, step))
		wantAttribute(t, root, "/d/conf", accessName, oneReader(4))
		wantAttribute(t, root, "/d/conf", "user.origin", []byte("installer"))
	}
}

func TestAPrivateModeMasksTheACLUntilRollback(t *testing.T) {
	root, edits := fixture(t)
	give(t, root, "/d/conf", accessName, oneReader(4))
	edits[1].After.Mode = 0o600
	must(t, Apply(root, edits))
	wantAttribute(t, root, "/d/conf", accessName, oneReader(0))
	must(t, Apply(root, Reverse(edits)))
	wantAttribute(t, root, "/d/conf", accessName, oneReader(4))
}

func TestADefaultACLIsNotInherited(t *testing.T) {
	root, edits := fixture(t)
	give(t, root, "/d", defaultName, oneReader(4))
	must(t, errors.Join(Apply(root, edits), Apply(root, Reverse(edits))))
	wantAttribute(t, root, "/d/conf", accessName, nil) // rewritten
	wantAttribute(t, root, "/d/dead", accessName, nil) // created again
}

func TestRollbackDoesNotGiveTheGroupTheMaskOfARemovedACL(t *testing.T) {
	root, edits := fixture(t)
	give(t, root, "/d/conf", accessName, oneReader(4))
	must(t, Apply(root, edits))
	host := root.Dir() + "/d/conf"
	must(t, errors.Join(unix.Removexattr(host, accessName), os.Chmod(host, 0o600))) // as "setfacl -b" does
	must(t, Apply(root, Reverse(edits)))
	if got, err := root.Entry("/d/conf"); err != nil || got.Mode != 0o600 {
		t.Errorf("got mode %o and %v", got.Mode, err)
	}
}

func TestAnACLThatRollbackCouldNotRestoreIsRefused(t *testing.T) {
	for _, after := range []hostfs.Entry{absent, {Kind: hostfs.Link, Target: "/d/conf"}} {
		for mask, refused := range map[byte]bool{4: true, 0: false} {
			root, _ := fixture(t)
			give(t, root, "/d/dead", accessName, oneReader(mask))
			before, err := root.Entry("/d/dead")
			must(t, err)
			_, err = Preview(root, []Edit{{Path: "/d/dead", Before: before, After: after}})
			if (err != nil) != refused || refused && !strings.Contains(remedy.Of(err), "setfacl -b /d/dead") {
				t.Errorf("%s with mask %d: got %v", after.Kind, mask, err)
			}
		}
	}
}

func TestAPathCannotAddALineToARemedy(t *testing.T) {
	const path = "/d/a\nreboot"
	root, _ := fixture(t)
	must(t, os.WriteFile(root.Dir()+path, nil, 0o600))
	give(t, root, path, accessName, oneReader(4))
	before, err := root.Entry(path)
	must(t, err)
	_, err = Preview(root, []Edit{{Path: path, Before: before, After: absent}})
	if next := remedy.Of(err); !strings.HasSuffix(next, `setfacl -b $'/d/a\nreboot'`) {
		t.Errorf("the remedy is %q", next)
	}
}

func TestUpdateKeepsTheACLInEffect(t *testing.T) {
	root, _ := fixture(t)
	give(t, root, "/d/conf", accessName, oneReader(4))
	for _, path := range []string{"/d/conf", "/d/dead"} {
		must(t, Update(t.Context(), root, path, 0o600, func(hostfs.Entry) ([]byte, error) { return []byte("new"), nil }))
	}
	wantAttribute(t, root, "/d/conf", accessName, oneReader(4))
	if got, err := root.Entry("/d/dead"); err != nil || got.Mode != 0o600 {
		t.Errorf("a file without an ACL got mode %o and %v", got.Mode, err)
	}
}
