package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newRoot(t *testing.T) (Root, string) {
	t.Helper()
	outer := t.TempDir()
	dir := filepath.Join(outer, "root")
	check(t,
		os.MkdirAll(dir+"/etc", 0o755),
		os.WriteFile(outer+"/secret", []byte("outside"), 0o600),
		os.WriteFile(dir+"/secret", []byte("inside"), 0o600),
		os.Symlink("/secret", dir+"/etc/absolute"),
		os.Symlink("../../../../secret", dir+"/etc/climbing"),
		os.Symlink(outer+"/secret", dir+"/etc/host"),
		os.Symlink("loop", dir+"/etc/loop"),
		syscall.Mkfifo(dir+"/etc/fifo", 0o600),
		os.WriteFile(dir+"/etc/large", nil, 0o600),
		os.Truncate(dir+"/etc/large", MaxFileSize+1),
	)
	root, err := New(dir)
	check(t, err)
	return root, dir
}

func TestReadFileStaysInside(t *testing.T) {
	root, dir := newRoot(t)
	for path, want := range map[string]error{
		"/etc/absolute": nil, "/etc/climbing": nil, "/../secret": nil,
		"/etc/host": fs.ErrNotExist, "/etc/loop": syscall.ELOOP, "/etc/fifo": ErrNotRegular, "/etc": ErrNotRegular, "/etc/large": ErrTooLarge,
	} {
		data, err := root.ReadFile(path)
		if !errors.Is(err, want) || err == nil && string(data) != "inside" {
			t.Errorf("%s: got %q and %v, want %v", path, data, err, want)
		}
		if err != nil && (strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), path)) {
			t.Errorf("%s: the error does not name the node's path: %v", path, err)
		}
	}
}

func TestReadDirRefusesPastItsLimit(t *testing.T) {
	root, _ := newRoot(t)
	if entries, err := root.ReadDir("/etc", 6); err != nil || entries[0].Name() != "absolute" || entries[5].Name() != "loop" {
		t.Errorf("got %v and %v", entries, err)
	}
	if _, err := root.ReadDir("/etc", 5); err == nil {
		t.Error("six entries passed a limit of five")
	}
	if _, err := root.ReadDir("/etc/fifo", 5); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("got %v", err)
	}
}

func TestAViewFollowsImaginedLinksAndWritesNothing(t *testing.T) {
	root, _ := newRoot(t)
	view, err := root.With("/new/file", Entry{Kind: File, Data: []byte("imagined")})
	check(t, err)
	view, err = view.With("/etc/absolute", Entry{Kind: Link, Target: "/new/file"})
	check(t, err)
	view, err = view.With("/secret", Entry{Kind: Absent})
	check(t, err)

	if data, err := view.ReadFile("/etc/absolute"); string(data) != "imagined" || view.Exists("/etc/climbing") {
		t.Errorf("the view gave %q and %v", data, err)
	}
	if data, err := root.ReadFile("/etc/absolute"); string(data) != "inside" {
		t.Errorf("the disk gave %q and %v", data, err)
	}
}

func TestARootThatIsAMagicLinkIsNotTakenForItsText(t *testing.T) {
	_, dir := newRoot(t)
	folder, err := os.Open(dir)
	check(t, err)
	defer folder.Close()
	root, err := New(fmt.Sprintf("/proc/self/fd/%d", folder.Fd()))
	check(t, err, os.Rename(dir, dir+"-moved"))
	if data, err := root.ReadFile("/etc/absolute"); string(data) != "inside" || root.IsHost() {
		t.Errorf("got %q and %v", data, err)
	}
}

// Another path to the same directory, such as a bind mount, can have other mounts below it.
func TestOnlySlashIsTheHost(t *testing.T) {
	for dir, want := range map[string]bool{"": true, "/": true, "//.": true, "/proc/self/root": false} {
		if root, err := New(dir); err != nil || root.IsHost() != want {
			t.Errorf("%q: got %t and %v", dir, root.IsHost(), err)
		}
	}
}

func TestTheHostsOwnRootReadsLikeAnyOther(t *testing.T) {
	dir := t.TempDir()
	setUp := []error{os.Mkdir(dir+"/d", 0o700), os.WriteFile(dir+"/d/file", []byte("text"), 0o600), syscall.Mkfifo(dir+"/d/fifo", 0o600)}
	for link, target := range map[string]string{"via": "d", "d/link": "file", "d/dead": "gone", "d/loop": "loop"} {
		setUp = append(setUp, os.Symlink(target, dir+"/"+link))
	}
	other, err := New(dir)
	if err := errors.Join(append(setUp, err)...); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"file", "link", "dead", "loop", "loop/x", "fifo", "file/x", "gone", "../d/file", "."} {
		path := "/via/" + name
		got, gotErr := Root{}.ReadFile(dir + path)
		want, wantErr := other.ReadFile(path)
		if string(got) != string(want) || !errors.Is(gotErr, cause(wantErr)) || (Root{}).Exists(dir+path) != other.Exists(path) {
			t.Errorf("%s: got %q and %v, want %q and %v", name, got, gotErr, want, wantErr)
		}
	}
}
