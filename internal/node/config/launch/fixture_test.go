package launch

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	header      = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	rotationOn  = header + "rotateCertificates: true\n"
	rotationOff = header + "rotateCertificates: false\n"

	defaultsFile = "/etc/default/kubelet"
	unitFile     = "/usr/lib/systemd/system/kubelet.service"
	packaged     = unitFile + ".d/10-kubeadm.conf"
	override     = "/etc/systemd/system/kubelet.service.d/override.conf"

	removed = "<removed>"
	fifo    = "<fifo>"
)

// files are a node's files by path. "-> target" makes a link, and spaces in a cmdline separate arguments.
type files map[string]string

func extraArgs(args string) string { return "KUBELET_EXTRA_ARGS=" + args + "\n" }

// layout builds a node from testdata/layouts with some files changed. With no name, it has only those.
func layout(t testing.TB, name string, changes files) hostfs.Root {
	t.Helper()
	all := files{}
	if name != "" {
		archive, err := txtar.ParseFile(filepath.Join("testdata/layouts", name+".txtar"))
		must(t, err)
		for _, file := range archive.Files {
			all["/"+file.Name] = string(file.Data)
		}
	}
	for path, content := range changes {
		all[path] = content
	}
	dir := t.TempDir()
	for path, content := range all {
		if content == removed {
			continue
		}
		path = filepath.Join(dir, path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch target, isLink := strings.CutPrefix(content, "-> "); {
		case isLink:
			must(t, os.Symlink(strings.TrimSpace(target), path))
		case content == fifo:
			must(t, syscall.Mkfifo(path, 0o644))
		case filepath.Base(path) == "cmdline":
			must(t, os.WriteFile(path, []byte(strings.Join(strings.Fields(content), "\x00")+"\x00"), 0o644))
		default:
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	root, err := hostfs.New(dir)
	must(t, err)
	return root
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustRead(t testing.TB, root hostfs.Root) Kubelet {
	t.Helper()
	kubelet, err := Read(t.Context(), root, nil, Overrides{})
	must(t, err)
	return kubelet
}

// wantRefusal requires an error that has a remedy, and each text in one or the other.
func wantRefusal(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil || remedy.Of(err) == "" {
		t.Fatalf("want an error with a remedy, got %v", err)
	}
	for _, text := range texts {
		if said := err.Error() + "\n" + remedy.Of(err); !strings.Contains(said, text) {
			t.Errorf("want %q in: %s", text, said)
		}
	}
}

// wantWarning requires one warning of this kind with this text, or none at all if text is empty.
func wantWarning(t *testing.T, kubelet Kubelet, kind WarningKind, text string) {
	t.Helper()
	got := kubelet.Warnings
	if text == "" && len(got) != 0 || text != "" && (len(got) != 1 || got[0].Kind != kind || !strings.Contains(got[0].Message, text)) {
		t.Errorf("want a warning of kind %d with %q, got %+v", kind, text, got)
	}
}
