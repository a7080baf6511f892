package ondisk

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// Released code wrote the sample, so never edit it.
func TestTheReleasedRecoveryTokenOpensWhole(t *testing.T) {
	const certDir = "/var/lib/kubelet/pki"
	root, err := hostfs.New(t.TempDir())
	if err == nil {
		err = os.CopyFS(root.Dir()+certDir, os.DirFS("testdata/e97c7d6"))
	}
	if err != nil {
		t.Fatal(err)
	}
	want := RecoveryToken{
		Node: "w1", Token: "abcdef.0123456789abcdef", Expires: time.Date(2031, 12, 24, 9, 0, 0, 0, time.UTC),
		Servers: []string{"https://127.0.0.1:6443", "https://127.0.0.2:6443"},
	}
	found := readRecovery(root, certDir)
	if diff := cmp.Diff(want, found.Stored); diff != "" || found.Err != nil {
		t.Error(diff, found.Err)
	}

	if err := os.WriteFile(root.Dir()+found.File.Path, append([]byte("\ufeff"), found.File.Data...), 0o600); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, readRecovery(root, certDir).Stored); diff != "" {
		t.Error("with a byte order mark:", diff)
	}
}
