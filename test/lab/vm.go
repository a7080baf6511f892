package lab

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"
)

// VM returns a healthy worker that is a virtual machine, and destroys it when the test ends.
// Its files are within reach only while it runs, and it has no Path, SaveDisk or Subtest.
func (c *Cluster) VM(t testing.TB) *Node {
	t.Helper()
	n := c.EmptyNode(t, "vm1")
	n.Join()
	n.deleteCSRs()
	return n
}

// PowerOnAt boots a virtual machine with its hardware clock at this time. It does not wait for the kubelet.
func (n *Node) PowerOnAt(clock time.Time) {
	n.t.Helper()
	n.wantVirtual()
	script(n.t, []string{fmt.Sprint("LAB_CLOCK=@", clock.Unix())}, "start", n.Name).WantExit(0)
}

// SetClock steps a virtual machine's clock, as a time service would, to this far ahead of the cluster's.
func (n *Node) SetClock(ahead time.Duration) {
	n.t.Helper()
	n.wantVirtual()
	n.Must("date", "--set", time.Now().Add(ahead).Format(time.RFC3339Nano))
}

// Clock is the time on the node, to the second.
func (n *Node) Clock() time.Time {
	n.t.Helper()
	seconds, err := strconv.ParseInt(n.Must("date", "+%s"), 10, 64)
	check(n.t, err)
	return time.Unix(seconds, 0)
}

func (n *Node) virtual() bool { return strings.HasPrefix(n.Name, "vm") }

func (n *Node) wantVirtual() {
	n.t.Helper()
	if !n.virtual() {
		n.t.Fatalf("%s is a container, which has this machine's clock", n.Name)
	}
}

func (n *Node) wantContainer() {
	n.t.Helper()
	if n.virtual() {
		n.t.Fatalf("%s is a virtual machine, whose files this machine does not see", n.Name)
	}
}

// patience stretches a wait for an emulated processor.
func (n *Node) patience(usual time.Duration) time.Duration {
	if n.virtual() {
		return 4 * usual
	}
	return usual
}

// guestFiles are those of a virtual machine, reached through commands on it.
type guestFiles struct{ node *Node }

func (g guestFiles) shell(stdin, commands string, args ...string) Result {
	return g.node.ExecWithInput(stdin, append([]string{"sh", "-ec", commands, "sh"}, args...)...)
}

func (g guestFiles) read(file string) ([]byte, error) {
	result := g.node.Exec("cat", file)
	return []byte(result.Stdout), result.Err()
}

func (g guestFiles) write(file string, content []byte, mode fs.FileMode) error {
	return g.shell(string(content), `mkdir -p "$1"; cat >"$2"; chmod "$3" "$2"`, path.Dir(file), file, fmt.Sprintf("%o", mode.Perm())).Err()
}

func (g guestFiles) symlink(target, link string) error {
	return g.shell("", `rm -rf "$2"; ln -s "$1" "$2"`, target, link).Err()
}

func (g guestFiles) remove(pattern string) error {
	return g.shell("", `IFS=; rm -rf $1`, pattern).Err()
}

func (g guestFiles) typeOf(file string) (fs.FileMode, error) {
	files, err := g.archive([]string{file}, "--no-recursion")
	if found, exists := files[path.Clean(file)]; exists || err != nil {
		return found.Mode.Type(), err
	}
	return 0, fs.ErrNotExist
}

func (g guestFiles) snapshot(paths []string) (Files, error) { return g.archive(paths, "--recursion") }

// archive has tar describe the files. Its POSIX format keeps nanoseconds.
func (g guestFiles) archive(paths []string, recursion string) (Files, error) {
	result := g.shell(strings.Join(paths, "\n")+"\n", `
		while read -r path; do if [ -e "$path" ] || [ -L "$path" ]; then echo "$path"; fi; done |
			tar -c --format=posix --absolute-names --hard-dereference "$1" --files-from=-`, recursion)
	if result.Exit != 0 { // without stdout, which holds keys
		return nil, fmt.Errorf("tar of %v on %s: exit %d: %s", paths, g.node.Name, result.Exit, result.Stderr)
	}
	files, reader := Files{}, tar.NewReader(strings.NewReader(result.Stdout))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeSymlink {
			content = []byte(header.Linkname)
		}
		files[path.Clean(header.Name)] = File{
			Mode: header.FileInfo().Mode(), UID: header.Uid, GID: header.Gid, ModTime: header.ModTime,
			Sum: sha256.Sum256(content), content: content,
		}
	}
}
