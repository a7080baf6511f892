package change

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

var absent = hostfs.Entry{Kind: hostfs.Absent}

func file(content string) hostfs.Entry {
	return hostfs.Entry{Kind: hostfs.File, Data: []byte(content), Mode: 0o640}
}

// fixture returns a directory /d with two files, and edits of each kind for it.
func fixture(t *testing.T) (hostfs.Root, []Edit) {
	t.Helper()
	root, err := hostfs.New(t.TempDir())
	if err = errors.Join(err, Write(root, "/d/conf", file("old")), Write(root, "/d/dead", file("dead"))); err != nil {
		t.Fatal(err)
	}
	return root, []Edit{
		{Path: "/d/link", Before: absent, After: hostfs.Entry{Kind: hostfs.Link, Target: "/d/conf"}},
		{Path: "/d/conf", Before: file("old"), After: file("new")},
		{Path: "/d/dead", Before: file("dead"), After: absent},
	}
}

func wantFolder(t *testing.T, root hostfs.Root, want ...string) {
	t.Helper()
	entries, err := root.ReadDir("/d", 10)
	var got []string
	for _, entry := range entries {
		data, _ := root.ReadFile("/d/" + entry.Name())
		got = append(got, entry.Name()+"="+string(data))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the directory holds %q, want %q: %v", got, want, err)
	}
}

func TestApplyAndReverse(t *testing.T) {
	root, edits := fixture(t)
	if err := Apply(root, edits); err != nil {
		t.Fatal(err)
	}
	wantFolder(t, root, "conf=new", "link=new")
	if err := Apply(root, Reverse(edits)); err != nil {
		t.Fatal(err)
	}
	wantFolder(t, root, "conf=old", "dead=dead")
}

func TestAStaleEditTakesBackThoseBeforeIt(t *testing.T) {
	root, edits := fixture(t)
	edits[2].Before = file("what was planned on")
	if err := Apply(root, edits); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
	wantFolder(t, root, "conf=old", "dead=dead")
}

func TestAnEditThatCannotBeStagedStopsAll(t *testing.T) {
	root, edits := fixture(t)
	if err := Apply(root, append(edits, Edit{Path: "/d/conf/below-a-file", Before: absent, After: file("x")})); err == nil {
		t.Error("no error")
	}
	wantFolder(t, root, "conf=old", "dead=dead")
}

func TestModeAndOwnerAreKept(t *testing.T) {
	root, _ := fixture(t)
	entry := file("x")
	entry.Owner = &hostfs.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	if os.Geteuid() == 0 {
		entry.Owner = &hostfs.Owner{UID: 12, GID: 34}
	}
	err := Write(root, "/d/conf", entry)
	if got, _ := root.Entry("/d/conf"); err != nil || got.Mode != 0o640 || *got.Owner != *entry.Owner {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestSweepRemovesOnlyWhatWasStaged(t *testing.T) {
	root, _ := fixture(t)
	if _, err := stage(root, "/d/conf", file("key"), 0); err != nil {
		t.Fatal(err)
	}
	Sweep(root, "/d", "/missing")
	wantFolder(t, root, "conf=old", "dead=dead")
}

func TestAFileThatCouldNotBeReadAgainIsNotWritten(t *testing.T) {
	root, edits := fixture(t)
	edits[1].After.Data = make([]byte, hostfs.MaxFileSize+1)
	if _, err := Preview(root, edits); !errors.Is(err, hostfs.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
