package journal

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
)

func newFolder(t *testing.T) Folder {
	t.Helper()
	root, err := hostfs.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return Folder{root}
}

// The files in testdata/v1 are a promise to users: add a folder for a new format, and never edit one.
func TestFormatOneOpensWhole(t *testing.T) {
	folder := newFolder(t)
	if err := os.CopyFS(folder.Root.Dir()+Dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	journal, journalErr := folder.Journal()
	pending, pendingErr := folder.Pending(Renewal)
	backups, backupsErr := folder.Backups()
	if err := errors.Join(journalErr, pendingErr, backupsErr); err != nil {
		t.Fatal(err)
	}

	at := time.Date(2026, 12, 25, 9, 0, 0, 0, time.UTC)
	diff := cmp.Diff(Journal{Owed{at.Add(time.Second / 2), true}, Issued{"aa", at, at.AddDate(1, 0, 0)}, Replaced{"bb", true}}, journal) +
		cmp.Diff(Pending{"w1", []byte("key"), []byte("cert"), "the given token", at}, pending) +
		cmp.Diff([]Backup{{ID: 7, Time: at, RolledBack: true, Edits: []change.Edit{{
			Path:   "/var/lib/kubelet/pki/kubelet-client-current.pem",
			Before: hostfs.Entry{Kind: hostfs.File, Data: []byte("old"), Mode: 0o600, Owner: &hostfs.Owner{GID: 5}},
			After:  hostfs.Entry{Kind: hostfs.Link, Target: "/var/lib/kubelet/pki/kubelet-client-2026-12-25-09-00-00.pem"},
		}}}}, backups)
	if diff != "" {
		t.Error(diff)
	}
}

func TestADamagedJournalIsEmptyAndANewerOneIsRefused(t *testing.T) {
	for content, refused := range map[string]bool{"": false, `{"version": 1, "content": {"owed": 3}}`: false, `{"version": 2, "content": {}}`: true} {
		folder := newFolder(t)
		if err := change.Write(folder.Root, journalPath, hostfs.Entry{Kind: hostfs.File, Data: []byte(content), Mode: 0o600}); err != nil {
			t.Fatal(err)
		}
		journal, err := folder.Journal()
		if journal != (Journal{}) || refused != (err != nil) || refused && !strings.Contains(err.Error(), "has format 2") {
			t.Errorf("%q gave %+v and %v", content, journal, err)
		}
	}
}

func TestTheNewestTenBackupsAreKeptWhateverTheClock(t *testing.T) {
	folder := newFolder(t)
	for i := range 12 {
		_, err := folder.NewBackup(time.Now().AddDate(-i, 0, 0), nil)
		if err = errors.Join(err, folder.PruneBackups()); err != nil {
			t.Fatal(err)
		}
	}
	if ids, err := folder.BackupIDs(); !slices.Equal(ids, []int{12, 11, 10, 9, 8, 7, 6, 5, 4, 3}) {
		t.Errorf("got %v and %v", ids, err)
	}
}

func TestTheLockHasOneHolder(t *testing.T) {
	folder := newFolder(t)
	unlock, err := folder.Lock(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := folder.Lock(t.Context(), false); !errors.Is(err, ErrBusy) {
		t.Errorf("a second lock gave %v", err)
	}
	time.AfterFunc(50*time.Millisecond, unlock)
	if unlock, err = folder.Lock(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	unlock()
}
