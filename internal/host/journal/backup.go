package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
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
	// Staged says that the edits go with others that no backup holds, on this node and on others.
	Staged bool `json:"staged,omitempty"`
}

// Path is the file that holds the backup.
func (b Backup) Path() string { return fmt.Sprintf("%s/%06d.json", backupDir, b.ID) }

// NewBackup numbers and stores a change that is about to be made.
func (b *Book) NewBackup(backup Backup) (Backup, error) {
	ids, err := b.BackupIDs()
	if err != nil {
		return Backup{}, err
	}
	backup.ID, backup.Time = max(1, b.state.FirstBackup), backup.Time.UTC().Truncate(time.Second)
	if len(ids) > 0 {
		backup.ID = max(backup.ID, ids[0]+1)
	}
	host, err := b.Root.HostPath(backupDir)
	if err == nil {
		err = hostfs.PathError("create", backupDir, change.MakeDir(host, 0o700))
	}
	if err != nil {
		return Backup{}, err
	}
	return backup, b.SaveBackup(backup)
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

// PruneBackups keeps the newest ten backups, and the newest ten of each file that they replace, so
// that a credential that changes often does not push out the others. One that cannot be read stays.
func (f Folder) PruneBackups() error {
	ids, err := f.BackupIDs()
	if len(ids) <= keptBackups {
		return err
	}
	newer := map[string]int{}
	for i, id := range ids {
		backup, readErr := f.Backup(id)
		keep := i < keptBackups || readErr != nil
		for _, edit := range backup.Edits {
			if edit.Replaces() {
				keep = keep || newer[edit.Path] < keptBackups
				newer[edit.Path]++
			}
		}
		if !keep {
			err = errors.Join(err, f.RemoveBackup(backup))
		}
	}
	return err
}

// NewestBackup returns the latest backup, or one with the ID 0 if there is none.
func (f Folder) NewestBackup() (Backup, error) {
	ids, err := f.BackupIDs()
	if len(ids) == 0 {
		return Backup{}, err
	}
	return f.Backup(ids[0])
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
