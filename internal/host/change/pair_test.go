package change

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"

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

	check(Apply(root, edits))
	if entry, _ := root.Entry("/peer.crt"); entry.Kind != hostfs.File || entry.Mode != 0o644 || !entry.SameContent(cert.After) || Leftovers(root, "/") != nil {
		t.Errorf("the certificate's file is %v, or a temporary file is left", entry.Kind)
	}
}
