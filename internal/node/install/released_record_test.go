package install

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// Released code wrote the sample by installing two builds in turn, so never edit it.
func TestTheReleasedRecordOpensWhole(t *testing.T) {
	root, err := hostfs.New(t.TempDir())
	if err == nil {
		err = os.CopyFS(root.Dir()+"/etc/kubeadm-finalize", os.DirFS("testdata/e97c7d6"))
	}
	if err != nil {
		t.Fatal(err)
	}
	opened, err := openFiles(Options{Root: root})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string][]string{
		"/etc/kubeadm-finalize/renew-control-plane":                      {"b144fd1b361e5a2d7dd80780527b11f4d50ac07f6038cbfd34b9fc3d454e3642"},
		"/etc/systemd/system/kubeadm-finalize.service":                   {"53ce768dfb49b9445f243dc5e5fd4ac22edc28b456d40a4cdc819a12e19c5c2b"},
		"/etc/systemd/system/kubeadm-finalize.timer":                     {"becc626f6fb407b8aece439ec7f77fd99a4127f38c48b79ac3e4f970df615328"},
		"/etc/systemd/system/kubelet.service.d/20-kubeadm-finalize.conf": {"bf51f4bb5b14de9046a19257ecb892f119bd636f5973d2a8126b8449164a1487"},
		"/usr/local/bin/kubeadm-finalize":                                {sum([]byte("first build")), sum([]byte("second build"))},
	}
	if diff := cmp.Diff(want, opened.record.Written); diff != "" {
		t.Error(diff)
	}

	data, err := root.ReadFile(recordPath)
	if err == nil {
		err = os.WriteFile(root.Dir()+recordPath, append([]byte("\ufeff"), data...), 0o600)
	}
	if err == nil {
		opened, err = openFiles(Options{Root: root})
	}
	if err != nil || !cmp.Equal(want, opened.record.Written) {
		t.Error("it does not open with a byte order mark:", err)
	}
}
