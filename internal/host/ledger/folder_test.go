package ledger

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestTheLargestChangeIsBackedUp(t *testing.T) {
	// kubeadm's eleven leaf certificates, kubelet.conf, and five entries of the kubelet's certificate directory.
	const files = 17
	full := hostfs.Entry{Kind: hostfs.File, Data: make([]byte, hostfs.MaxFileSize)}
	folder := newFolder(t)
	if _, err := open(t, folder, Installation{}).NewBackup(Backup{Time: time.Now(), Edits: slices.Repeat([]change.Edit{{Path: "/file", Before: full, After: full}}, files)}); err != nil {
		t.Fatal(err)
	}
	backups, err := folder.Backups()
	if err != nil || len(backups[0].Edits) != files || !backups[0].Edits[files-1].Before.SameContent(full) {
		t.Errorf("the backup was not read back whole: %v", err)
	}
}

func TestAnOversizedBackupIsNotRead(t *testing.T) {
	folder := newFolder(t)
	backup, err := open(t, folder, Installation{}).NewBackup(Backup{Time: time.Now()})
	if err = errors.Join(err, os.Truncate(folder.Root.Dir()+backup.Path(), 1<<33)); err != nil {
		t.Fatal(err)
	}
	if _, err := folder.Backups(); !errors.Is(err, hostfs.ErrTooLarge) || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}
