package hostfs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestChangedBetween(t *testing.T) {
	longAgo := time.Now().Add(-24 * time.Hour)
	for name, test := range map[string]struct {
		act  func(dir string) error
		want bool
	}{
		"left alone": {func(string) error { return nil }, false},
		"written":    {func(dir string) error { return os.WriteFile(dir+"/file", []byte("new"), 0o600) }, true},
		"replaced by a file with an old time, as from a package": {func(dir string) error {
			return errors.Join(os.WriteFile(dir+"/new", nil, 0o600), os.Chtimes(dir+"/new", longAgo, longAgo), os.Rename(dir+"/new", dir+"/file"))
		}, true},
		"linked to an old file": {func(dir string) error { return errors.Join(os.Remove(dir+"/file"), os.Symlink("other", dir+"/file")) }, true},
		"given a hard link":     {func(dir string) error { return os.Link(dir+"/file", dir+"/second") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			root, err := New(dir)
			for _, file := range []string{"file", "other"} {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), nil, 0o600))
			}
			from := time.Now()
			time.Sleep(50 * time.Millisecond) // file times are coarser than the clock
			if err := errors.Join(err, test.act(dir)); err != nil {
				t.Fatal(err)
			}
			if got, err := root.ChangedBetween("/file", from, time.Now()); err != nil || got != test.want {
				t.Errorf("got %t and %v", got, err)
			}
			if got, err := root.ChangedBetween("/file", longAgo.Add(time.Second), longAgo.Add(time.Hour)); err != nil || got {
				t.Errorf("a time in the future counts: %v", err)
			}
		})
	}
}
