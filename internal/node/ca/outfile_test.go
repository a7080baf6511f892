package ca

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestOutReplacesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dir := filepath.Join(w.cps[0].Dir, "tmp")
	w.cps[0].Write("/tmp/empty", nil)
	w.cps[0].Write("/tmp/notes", []byte("notes\n"))
	w.check(os.Symlink("/tmp/nowhere", dir+"/dangling"))
	w.check(os.Symlink("/tmp/empty", dir+"/link"))
	w.check(syscall.Mkfifo(dir+"/fifo", 0o666))
	for _, out := range []string{"/tmp/empty", "/tmp/notes", "/tmp/dangling", "/tmp/link", "/tmp/fifo", "/tmp"} {
		for _, do := range []command{from(Source{Out: out}, firstStage), from(Source{Out: out, Lifetime: 30 * testpki.Year}, Extend)} {
			_, err := do(t.Context(), w.options(0))
			if wantError(t, err, out+" already exists"); remedy.Of(err) != nameAnotherFile {
				t.Errorf("%s: the advice is %q", out, remedy.Of(err))
			}
		}
	}
	if len(must(os.ReadDir(dir))) != 5 || len(w.cps[0].Read("/tmp/empty")) > 0 {
		t.Error("something was written")
	}
}

func TestAnEarlierFileDoesNotOverruleTheFlags(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	asked := Source{Out: handoverFile, Names: []string{pki.EtcdCA}, Lifetime: 30 * testpki.Year}
	others := []Source{
		{Out: handoverFile, Names: asked.Names, Lifetime: asked.Lifetime + 2*testpki.Day},
		{Out: handoverFile, Names: asked.Names, Lifetime: asked.Lifetime - testpki.Day},
		{Out: handoverFile, Names: []string{pki.EtcdCA, pki.ClusterCA}, Lifetime: asked.Lifetime},
	}
	w.everywhere(from(asked, Extend))
	w.everywhere(from(asked, Extend))
	for _, other := range append(others, Source{Out: handoverFile, Lifetime: asked.Lifetime}) {
		wantError(t, w.try(0, from(other, Extend)), "already exists; an earlier", "--from "+handoverFile)
	}
	w.clock = 100 * testpki.Day
	wantError(t, w.try(0, from(asked, Extend)), "already exists; an earlier")

	w.cps[0].Remove(handoverFile)
	w.everywhere(from(asked, firstStage))
	w.everywhere(from(asked, firstStage))
	for _, other := range others {
		wantError(t, w.try(0, from(other, firstStage)), "a different rotation")
	}

	// A copy of the file outlives the rotation, and must not pass for new keys.
	kept := w.cps[0].Read(handoverFile)
	w.everywhere(back)
	w.cps[0].Write(handoverFile, kept)
	wantError(t, w.try(0, from(asked, firstStage)), "already exists; an earlier")
}

// holdersOf lists the files of the first node that have a key's second line, or the hand-over file's heading.
func (w *world) holdersOf(key string) (paths []string) {
	w.check(filepath.WalkDir(w.cps[0].Dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(strings.Split(key, "\n")[1])) || bytes.Contains(content, []byte(rotating)) {
			paths = append(paths, strings.TrimPrefix(path, w.cps[0].Dir))
		}
		return err
	}))
	return paths
}

func TestNoCopyOfANewKeyIsLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t).alone()
	first := from(Source{Out: handoverFile, Names: []string{pki.ClusterCA}}, firstStage)
	w.killAfterOneWrite(0, first)
	key := must(must(open(t.Context(), w.options(0))).rotation()).CAs[0].New.Key
	if holders := w.holdersOf(key); len(holders) != 1 || holders[0] != testnode.PKIDir+controlplane.RotationFile {
		t.Fatalf("after the first write, the key is in %q", holders)
	}

	// A run is killed in the middle of the file, and the next writes it whole.
	w.everywhere(first)
	whole := w.cps[0].Read(handoverFile)
	for _, length := range []int{0, len(whole) / 2} {
		w.cps[0].Write(handoverFile, whole[:length])
		if w.everywhere(first); !bytes.Equal(w.cps[0].Read(handoverFile), whole) {
			t.Errorf("a file of %d bytes is not completed", length)
		}
	}

	for _, out := range []string{"/root/second.pem", "/root/cut-off.pem", "/root/reused.pem"} {
		w.everywhere(from(Source{Out: out}, firstStage))
	}
	w.cps[0].Write("/root/cut-off.pem", whole[:len(whole)-50])
	w.cps[0].Write("/root/reused.pem", []byte("notes\n"))
	w.cps[0].Write("/root/.handover.pem.kubeadm-finalize-tmp", whole) // as e97c7d6 left it after a kill
	w.everywhere(until(Back, api.StageNone, false))
	if holders := w.holdersOf(key); holders != nil || string(w.cps[0].Read("/root/reused.pem")) != "notes\n" {
		t.Errorf("the key is still in %q, or another file was deleted", holders)
	}
}
