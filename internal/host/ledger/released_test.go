package ledger

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// sample is what one directory of testdata holds. Released code wrote those files, so never edit them.
type sample struct {
	State              State
	Renewal, Requested PendingKey
	Backups            []Backup
}

// releasedSample is the content of testdata/e97c7d6, in which every field has a value.
func releasedSample() sample {
	at := time.Date(2026, 12, 25, 9, 0, 0, 0, time.UTC)
	later, boot := at.Add(time.Second), at.Add(-time.Hour)
	file := func(data string) hostfs.Entry {
		return hostfs.Entry{Kind: hostfs.File, Data: []byte(data), Mode: 0o640, Owner: &hostfs.Owner{UID: 4, GID: 5}}
	}

	var state State
	state.Installation = Installation{Machine: "aa", CAKeys: []string{"bb", "cc"}, Marker: "DD"}
	state.FirstBackup, state.Turn = 3, true
	state.Pending = Pending{Since: at, Restarted: true}
	state.PendingForPods = map[string]Pending{"kube-scheduler": {Since: later, Restarted: true}}
	state.Clocks = map[string]Clock{
		Kubelet:          {Since: at, BootID: "boot", BootAt: boot},
		"kube-scheduler": {Since: later, BootID: "boot", BootAt: boot},
	}
	state.Issued = Issued{Fingerprint: "ee", At: at, NotAfter: at.AddDate(1, 0, 0)}
	state.Replaced = Replaced{Fingerprint: "ff", Pointed: true}
	state.Undone = map[string]Undone{"/etc/kubernetes/kubelet.conf": {Times: 2, At: at}}

	return sample{
		State:     state,
		Renewal:   PendingKey{NodeName: "w1", Key: []byte("key"), Certificate: []byte("cert"), Source: "the CA key", IssuedAt: at},
		Requested: PendingKey{NodeName: "w1", Key: []byte("requested key")},
		Backups: []Backup{{ID: 3, Time: at, RolledBack: true, Staged: true, Edits: []change.Edit{
			{Path: "/etc/kubernetes/admin.conf", Before: file("old admin"), After: file("new admin")},
			{
				Path:   "/var/lib/kubelet/pki/kubelet-client-current.pem",
				Before: hostfs.Entry{Kind: hostfs.Absent},
				After:  hostfs.Entry{Kind: hostfs.Link, Target: "/var/lib/kubelet/pki/kubelet-client-2026-12-25-09-00-00.pem"},
			},
		}}},
	}
}

func copySample(t *testing.T, folder Ledger, name string) {
	t.Helper()
	put(t, folder, kubeletConfig, nil) // the node has joined before the sample was written
	if err := os.CopyFS(folder.Root.Dir()+Dir, os.DirFS("testdata/"+name)); err != nil {
		t.Fatal(err)
	}
}

func wantSample(t *testing.T, folder Ledger, want sample) {
	t.Helper()
	state, stateErr := folder.State(want.State.Installation)
	renewal, renewalErr := folder.PendingKey(Renewal)
	requested, requestedErr := folder.PendingKey(Exchange)
	backups, backupsErr := folder.Backups()
	if err := errors.Join(stateErr, renewalErr, requestedErr, backupsErr); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, sample{state, renewal, requested, backups}); diff != "" {
		t.Error(diff)
	}
}

func TestTheReleasedStateOpensWhole(t *testing.T) {
	folder := newFolder(t)
	copySample(t, folder, "e97c7d6")
	wantSample(t, folder, releasedSample())
}
