package change

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestAKilledWriteOfAKubeconfigLeavesNothingThatAResetWouldMiss(t *testing.T) {
	for _, emptied := range []string{"/etc/kubernetes/manifests", "/etc/kubernetes/pki"} {
		root, err := hostfs.New(t.TempDir())
		if err == nil {
			err = os.MkdirAll(root.Dir()+emptied, 0o755)
		}
		if err == nil {
			_, err = stage(root, "/etc/kubernetes/admin.conf", hostfs.Entry{Kind: hostfs.File, Data: []byte("key"), Mode: 0o600}, 0)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := Leftovers(root, "/etc/kubernetes"); !slices.Equal(got, []string{filepath.Join(emptied, ".admin.conf"+stagedSuffix)}) {
			t.Errorf("the key waits in %q, want it in %s", got, emptied)
		}
	}
}
