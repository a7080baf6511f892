package ledger

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func newFolder(t *testing.T) Ledger {
	t.Helper()
	root, err := hostfs.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return Ledger{root}
}

// The files in testdata/v1 are a promise to users: add a directory for a new format, and never edit one.
func TestFormatOneOpensWhole(t *testing.T) {
	folder := newFolder(t)
	copySample(t, folder, "v1")
	state, journalErr := folder.State(Installation{Machine: "any", Marker: "any"})
	pending, pendingErr := folder.PendingKey(Renewal)
	backups, backupsErr := folder.Backups()
	if err := errors.Join(journalErr, pendingErr, backupsErr); err != nil {
		t.Fatal(err)
	}

	at := time.Date(2026, 12, 25, 9, 0, 0, 0, time.UTC)
	diff := cmp.Diff(State{Pending: Pending{Since: at.Add(time.Second / 2), Restarted: true}, Issued: Issued{"aa", at, at.AddDate(1, 0, 0)}, Replaced: Replaced{Fingerprint: "bb", Pointed: true}}, state) +
		cmp.Diff(PendingKey{"w1", []byte("key"), "", []byte("cert"), "the given token", at}, pending) +
		cmp.Diff([]Backup{{ID: 7, Time: at, RolledBack: true, Edits: []change.Edit{{
			Path:   "/var/lib/kubelet/pki/kubelet-client-current.pem",
			Before: hostfs.Entry{Kind: hostfs.File, Data: []byte("old"), Mode: 0o600, Owner: &hostfs.Owner{GID: 5}},
			After:  hostfs.Entry{Kind: hostfs.Link, Target: "/var/lib/kubelet/pki/kubelet-client-2026-12-25-09-00-00.pem"},
		}}}}, backups)
	if diff != "" {
		t.Error(diff)
	}
}

func TestTheFirstLedgerOpensWhole(t *testing.T) {
	folder := newFolder(t)
	copySample(t, folder, "ledger-v1")
	at := time.Date(2026, 12, 25, 9, 0, 0, 0, time.UTC)
	want := State{
		Installation: Installation{"aa", []string{"bb"}, "CC"}, FirstBackup: 3,
		PendingForPods: map[string]Pending{"kube-scheduler": {Since: at, Restarted: true}}, Undone: map[string]Undone{"/etc/kubernetes/kubelet.conf": {2, at}},
	}
	state, err := folder.State(want.Installation)
	if diff := cmp.Diff(want, state); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestADamagedJournalIsEmptyAndANewerOneIsRefused(t *testing.T) {
	for content, refused := range map[string]bool{"": false, `{"version": 1, "content": {"owed": 3}}`: false, `{"version": 2, "content": {}}`: true} {
		for _, path := range []string{ledgerPath, oldJournalPath} {
			folder := newFolder(t)
			if err := change.Write(folder.Root, path, hostfs.Entry{Kind: hostfs.File, Data: []byte(content), Mode: 0o600}); err != nil {
				t.Fatal(err)
			}
			state, err := folder.State(Installation{})
			if !cmp.Equal(state, State{}) || refused != (err != nil) || refused && !strings.Contains(err.Error(), "has format version 2") {
				t.Errorf("%q in %s gave %+v and %v", content, path, state, err)
			}
		}
	}
}

func TestTheNewestTenBackupsAreKeptWhateverTheClock(t *testing.T) {
	folder := newFolder(t)
	for i := range 12 {
		_, err := open(t, folder, Installation{}).NewBackup(Backup{Time: time.Now().AddDate(-i, 0, 0)})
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

func open(t *testing.T, folder Ledger, present Installation) *Writer {
	t.Helper()
	writer, err := folder.Open(present)
	if err != nil {
		t.Fatal(err)
	}
	return writer
}

func TestACredentialThatChangesOftenDoesNotPushOutAnother(t *testing.T) {
	writer := open(t, newFolder(t), Installation{})
	for i := range 14 {
		edit := change.Edit{Path: "/often", Before: hostfs.Entry{Kind: hostfs.File}, After: hostfs.Entry{Kind: hostfs.File}}
		if i == 1 {
			edit.Path = "/seldom"
		}
		_, err := writer.NewBackup(Backup{Time: time.Now(), Edits: []change.Edit{edit}})
		if err = errors.Join(err, writer.PruneBackups()); err != nil {
			t.Fatal(err)
		}
	}
	if ids, err := writer.BackupIDs(); !slices.Equal(ids, []int{14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 2}) {
		t.Errorf("got %v and %v", ids, err)
	}
}

func TestTheOldJournalIsMergedIntoTheLedger(t *testing.T) {
	for name, killed := range map[string]bool{"in one run": false, "after a kill between the two files": true} {
		t.Run(name, func(t *testing.T) {
			folder, want := newFolder(t), releasedSample()
			copySample(t, folder, "e97c7d6")
			if killed {
				if err := save(folder.Root, ledgerPath, want.State); err != nil {
					t.Fatal(err)
				}
			}
			writer := open(t, folder, want.State.Installation)
			wantSample(t, folder, want)

			if err := writer.Update(func(s *State) { s.SetPending(Kubelet, Pending{}) }); err != nil {
				t.Fatal(err)
			}
			want.State.Pending = Pending{}
			wantSample(t, folder, want)
			if folder.Root.Exists(oldJournalPath) {
				t.Errorf("%s is still there", oldJournalPath)
			}
		})
	}
}

func TestWhoseStateItIs(t *testing.T) {
	recorded := Installation{Machine: "m", CAKeys: []string{"old"}, Marker: "x"}
	for name, tc := range map[string]struct {
		present Installation
		ours    bool
	}{
		"the same":               {recorded, true},
		"in the CA's rotation":   {Installation{"m", []string{"new", "old"}, "x"}, true},
		"with kubelet.conf lost": {Installation{"m", nil, "x"}, true},
		"with no machine ID":     {Installation{"", []string{"old"}, "x"}, true},
		"after a reset":          {Installation{"m", []string{"old"}, ""}, false},
		"in another cluster":     {Installation{"m", []string{"new"}, "x"}, false},
		"on a clone of the disk": {Installation{"n", []string{"old"}, "x"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			folder := newFolder(t)
			writer := open(t, folder, recorded)
			_, err := writer.NewBackup(Backup{Time: time.Now()})
			err = errors.Join(err, writer.SavePendingKey(Renewal, PendingKey{NodeName: "w1"}),
				writer.Update(func(s *State) { s.SetPending(Kubelet, Pending{Since: time.Now()}) }))
			seen, stateErr := folder.State(tc.present)
			opened := open(t, folder, tc.present).State()
			pending, pendingErr := folder.PendingKey(Renewal)
			ids, idsErr := folder.BackupIDs()
			if err := errors.Join(err, stateErr, pendingErr, idsErr); err != nil {
				t.Fatal(err)
			}
			kept := []bool{!seen.Pending.IsZero(), !opened.Pending.IsZero(), pending.NodeName != "", seen.FirstBackup <= 1, opened.FirstBackup <= 1}
			if slices.Contains(kept, !tc.ours) || len(ids) != 1 {
				t.Errorf("kept %v, and the backups %v", kept, ids)
			}
		})
	}
}
