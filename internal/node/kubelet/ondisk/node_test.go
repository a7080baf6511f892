package ondisk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestWrittenByRotation(t *testing.T) {
	written := time.Date(2026, 12, 25, 9, 0, 1, 0, time.UTC)
	for name, want := range map[string]bool{
		"kubelet-client-2026-12-25-09-00-00.pem": true,
		"kubelet-client-2026-12-25-14-45-00.pem": true, // Kathmandu
		"kubelet-client-2026-12-25-09-07-00.pem": false,
		"kubelet-client-2026-12-24-09-00-00.pem": false,
		"from-ansible.pem":                       false,
	} {
		store := Store{ChangedAt: written}
		store.CurrentFile.Target = filepath.Join(testnode.CertDir, name)
		if got := store.WrittenByRotation(); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAFileThatIsNewerThanItsLinkIsNoRotation(t *testing.T) {
	n := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), "")
	written := time.Now().Add(time.Hour) // as if in another time zone
	dated := filepath.Join(testnode.CertDir, time.Now().UTC().Format(datedLayout))
	n.Write(dated, nil)
	n.Symlink(dated, testnode.Current)
	root, err := hostfs.New(n.Dir)
	if err = errors.Join(err, os.Chtimes(n.Path(dated), written, written)); err != nil {
		t.Fatal(err)
	}
	if store, err := readStore(root, testnode.CertDir); err != nil || store.WrittenByRotation() {
		t.Errorf("it passes for a rotation: %v", err)
	}
}

func TestOnlyOneWholeServerLineIsSalvaged(t *testing.T) {
	for text, want := range map[string]string{
		"\x00\n    server: https://[::1]:6443\r\n":         "https://[::1]:6443",
		"    server: https://127.0.0.1:64":                 "",
		"    server: https://a:1\n  server: https://b:1\n": "",
		"  # server: https://a:1\n":                        "",
	} {
		if got := salvageServer([]byte(text)); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

// FuzzKubeconfig requires that any kubeconfig which is not refused can be rewritten into one that
// the kubelet loads and that points at the store. It reads from a view, and dials nothing.
func FuzzKubeconfig(f *testing.F) {
	n := testnode.New(f.TempDir(), testpki.NewCA(testpki.Spec{}), "https://127.0.0.1:1")
	f.Add(n.Read(testnode.KubeletConf))
	n.Embed(n.Mint(0, testpki.Year))
	f.Add(n.Read(testnode.KubeletConf))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "Config", "contexts": [{"name": "a", "context": {"user": "b"}}]}`))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "Config", "contexts": [{"name": "a", "context": {"user": "b"}}], "users": [{"name": "b", "user": {"token": "t"}}, {"name": "c"}]}`))
	root, err := hostfs.New(n.Dir)
	if err != nil {
		f.Fatal(err)
	}
	read := func(content hostfs.Entry) (Kubeconfig, error) {
		view, err := change.Preview(root, []change.Edit{{Path: testnode.KubeletConf, After: content}})
		if err != nil {
			return Kubeconfig{}, err
		}
		return readKubeconfig(view, testnode.KubeletConf, testnode.Current)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		before, err := read(hostfs.Entry{Kind: hostfs.File, Data: content})
		if err != nil || before.Form == Foreign {
			return
		}
		rewritten, err := before.Pointing(testnode.Current, kube.Endpoint{Server: n.Server})
		if err != nil {
			return
		}
		if after, err := read(rewritten); err != nil || after.Err != nil || after.Form != Pointer {
			t.Errorf("got form %s, %v and %v from:\n%s", after.Form, err, after.Err, rewritten.Data)
		}
	})
}
