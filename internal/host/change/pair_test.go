package change

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestAPairMatchesAfterEveryStep(t *testing.T) {
	ca, dir := testpki.NewCA(testpki.Spec{}), t.TempDir()
	root, err := hostfs.New(dir)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)
	old, fresh := ca.Server(), ca.Server()
	check(os.WriteFile(filepath.Join(dir, "peer.key"), old.KeyPEM(), 0o600))
	check(os.WriteFile(filepath.Join(dir, "peer.crt"), old.CertPEM(), 0o644))
	key, err := Replace(root, "/peer.key", fresh.KeyPEM(), 0)
	check(err)
	cert, err := Replace(root, "/peer.crt", fresh.CertPEM(), 0)
	check(err)
	key.Paired, cert.Paired = true, true
	edits := []Edit{key, cert}

	for _, way := range [][]Edit{edits, Reverse(edits)} {
		for i, step := range Steps(way) {
			check(Apply(root, []Edit{step}))
			if _, err := tls.LoadX509KeyPair(filepath.Join(dir, "peer.crt"), filepath.Join(dir, "peer.key")); err != nil {
				t.Fatalf("after step %d: %v", i, err)
			}
			if entry, _ := root.Entry("/peer.key"); entry.Mode != 0o600 {
				t.Errorf("after step %d the key has the mode %v", i, entry.Mode)
			}
		}
		for _, edit := range way {
			check(Expect(root, edit.Path, edit.After))
		}
	}

	watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(err)
	defer unix.Close(watcher)
	_, err = unix.InotifyAddWatch(watcher, dir, unix.IN_MOVED_TO)
	check(err)
	_, err = unix.InotifyAddWatch(watcher, filepath.Join(dir, "peer.crt"), unix.IN_DELETE_SELF)
	check(err)
	check(Apply(root, edits))
	if masks := readEvents(t, watcher); slices.Index(masks, unix.IN_DELETE_SELF) != len(Steps(edits)) {
		t.Errorf("a watcher must learn of the certificate's deletion only after the last rename, but the events are %#x", masks)
	}
	if entry, _ := root.Entry("/peer.crt"); entry.Kind != hostfs.File || entry.Mode != 0o644 || !entry.SameContent(cert.After) || Leftovers(root, "/") != nil {
		t.Errorf("the certificate's file is %v, or a temporary file is left", entry.Kind)
	}
}

// readEvents returns the masks of the waiting inotify events, in order.
func readEvents(t *testing.T, watcher int) (masks []uint32) {
	data := make([]byte, 4096)
	size, err := unix.Read(watcher, data)
	if err != nil {
		t.Fatal(err)
	}
	events := bytes.NewBuffer(data[:size])
	for event := new(unix.InotifyEvent); binary.Read(events, binary.NativeEndian, event) == nil; events.Next(int(event.Len)) {
		masks = append(masks, event.Mask)
	}
	return masks
}
