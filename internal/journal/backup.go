package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	backupDir        = Dir + "/backups"
	keptBackups      = 10
	maxBackupDirSize = 10_000
)

// Backup is one committed change, with every entry as it was before and after.
type Backup struct {
	ID         int           `json:"-"` // counts up, so that no clock can reorder backups
	Time       time.Time     `json:"time"`
	Edits      []change.Edit `json:"edits"`
	RolledBack bool          `json:"rolledBack,omitempty"`
}

// Path is the file that holds the backup.
func (b Backup) Path() string { return fmt.Sprintf("%s/%06d.json", backupDir, b.ID) }

// NewBackup stores the edits that are about to be made.
func (f Folder) NewBackup(now time.Time, edits []change.Edit) (Backup, error) {
	ids, err := f.BackupIDs()
	if err != nil {
		return Backup{}, err
	}
	backup := Backup{ID: 1, Time: now.UTC().Truncate(time.Second), Edits: edits}
	if len(ids) > 0 {
		backup.ID = ids[0] + 1
	}
	host, err := f.Root.HostPath(backupDir)
	if err == nil {
		err = hostfs.PathError("create", backupDir, change.MakeDir(host, 0o700))
	}
	if err != nil {
		return Backup{}, err
	}
	return backup, f.SaveBackup(backup)
}

// SaveBackup replaces a stored backup.
func (f Folder) SaveBackup(backup Backup) error { return save(f.Root, backup.Path(), backup) }

// RemoveBackup deletes a backup.
func (f Folder) RemoveBackup(backup Backup) error { return remove(f.Root, backup.Path()) }

// Backup reads one backup.
func (f Folder) Backup(id int) (Backup, error) {
	backup, err := load[Backup](f.Root, Backup{ID: id}.Path())
	backup.ID = id
	if err != nil && remedy.Of(err) == "" {
		err = remedy.With(err, "move that file away to use the other backups")
	}
	return backup, err
}

// BackupIDs lists the backups, newest first.
func (f Folder) BackupIDs() ([]int, error) {
	entries, err := f.Root.ReadDir(backupDir, maxBackupDirSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []int
	for _, entry := range entries {
		number, isJSON := strings.CutSuffix(entry.Name(), ".json")
		if id, err := strconv.Atoi(number); isJSON && err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids, nil
}

// PruneBackups deletes all but the newest ten.
func (f Folder) PruneBackups() error {
	ids, err := f.BackupIDs()
	for _, id := range ids[min(len(ids), keptBackups):] {
		err = errors.Join(err, f.RemoveBackup(Backup{ID: id}))
	}
	return err
}

// Backups reads all backups, newest first.
func (f Folder) Backups() ([]Backup, error) {
	ids, err := f.BackupIDs()
	if err != nil {
		return nil, err
	}
	backups := make([]Backup, len(ids))
	for i, id := range ids {
		if backups[i], err = f.Backup(id); err != nil {
			return nil, err
		}
	}
	return backups, nil
}
