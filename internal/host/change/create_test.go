package change

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestAnExclusiveEditReplacesNothing(t *testing.T) {
	root, err := hostfs.New(t.TempDir())
	must(t, err)
	creating := func(path string) Edit {
		return Edit{Path: path, Before: hostfs.Entry{Kind: hostfs.Absent}, After: hostfs.Entry{Kind: hostfs.File, Data: []byte("key"), Mode: 0o600}, Exclusive: true}
	}
	must(t, os.WriteFile(filepath.Join(root.Dir(), "empty"), nil, 0o666))
	must(t, os.Symlink("target", filepath.Join(root.Dir(), "link")))
	for _, taken := range []string{"/empty", "/link"} {
		if err := Apply(root, []Edit{creating("/first"), creating(taken)}); !errors.Is(err, ErrStale) {
			t.Errorf("%s: got %v", taken, err)
		}
		if entries, _ := root.ReadDir("/", 10); len(entries) != 2 {
			t.Errorf("%s: the directory holds %v", taken, entries)
		}
	}
	must(t, Apply(root, []Edit{creating("/new/file")}))
	if entry, _ := root.Entry("/new/file"); string(entry.Data) != "key" || entry.Mode != 0o600 {
		t.Errorf("got %+v", entry)
	}
}
