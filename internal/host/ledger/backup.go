package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// backupDir has a link to each backup. The files hold keys, and so are in one of the keyDirs.
	backupDir        = Dir + "/backups"
	backupPrefix     = "backup-"
	keptBackups      = 10
	maxBackupDirSize = 10_000
)

// Backup is one committed change, with every entry as it was before and after.
type Backup struct {
	ID         int           `json:"-"` // counts up, so that no clock can reorder backups
	Time       time.Time     `json:"time"`
	Edits      []change.Edit `json:"edits"`
	RolledBack bool          `json:"rolledBack,omitempty"`
	// Staged says that the edits belong with other edits, on this node and on other nodes, that no backup holds.
	Staged bool `json:"staged,omitempty"`
}

// Path returns the link to the backup, which is the path that users see.
func (b Backup) Path() string { return fmt.Sprintf("%s/%06d.json", backupDir, b.ID) }

func backupName(id int) string { return fmt.Sprintf("%s%06d.json", backupPrefix, id) }

// NewBackup numbers and stores a change that is about to be made.
func (b *Writer) NewBackup(backup Backup) (Backup, error) {
	next, err := b.nextBackupID()
	if err != nil {
		return Backup{}, err
	}
	backup.ID, backup.Time = max(next, b.state.FirstBackup), backup.Time.UTC().Truncate(time.Second)
	return backup, b.SaveBackup(backup)
}

func (f Ledger) nextBackupID() (int, error) {
	listed, err := f.listBackups()
	if len(listed) == 0 {
		return 1, err
	}
	return listed[0].id + 1, err
}

// SaveBackup replaces a stored backup.
func (f Ledger) SaveBackup(backup Backup) error {
	data, err := encode(backup)
	if err != nil {
		return err
	}
	return f.storeBackup(backup.ID, f.keyDirFor(backup.Edits), data)
}

// storeBackup writes the file before the link, so that a backup is complete as soon as it is listed.
func (f Ledger) storeBackup(id int, dir string, data []byte) error {
	file := filepath.Join(dir, backupName(id))
	if err := makePrivateDir(f.Root, backupDir); err != nil {
		return err
	}
	// A relative link also works for somebody who looks at the node's disk from outside.
	target, err := f.Root.Resolve(backupDir)
	if err == nil {
		target, err = filepath.Rel(target, file)
	}
	if err == nil {
		err = write(f.Root, file, data)
	}
	if err == nil {
		err = change.Write(f.Root, Backup{ID: id}.Path(), hostfs.Entry{Kind: hostfs.Link, Target: target})
	}
	if err != nil {
		return err
	}
	return f.removeBackupFiles(id, dir)
}

// RemoveBackup deletes a backup.
func (f Ledger) RemoveBackup(backup Backup) error {
	if err := remove(f.Root, backup.Path()); err != nil {
		return err
	}
	return f.removeBackupFiles(backup.ID, "")
}

func (f Ledger) removeBackupFiles(id int, exceptIn string) (err error) {
	for _, dir := range keyDirs {
		if dir != exceptIn {
			err = errors.Join(err, remove(f.Root, filepath.Join(dir, backupName(id))))
		}
	}
	return err
}

// Backup reads one backup.
func (f Ledger) Backup(id int) (Backup, error) {
	backup, err := load[Backup](f.Root, cmp.Or(f.backupFile(id), Backup{ID: id}.Path()))
	backup.ID = id
	if err != nil && remedy.Of(err) == "" {
		err = remedy.With(err, "move that file away, so that the other backups can be used")
	}
	return backup, err
}

// backupFile returns the file that holds a backup, or "" if its link leads to nothing. It does not follow
// the link, which may lead elsewhere in the agent's pod than on the node.
func (f Ledger) backupFile(id int) string {
	path := Backup{ID: id}.Path()
	if info, err := lstat(f.Root, path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return path // releases up to e97c7d6 wrote the file itself here
	}
	for _, dir := range keyDirs {
		file := filepath.Join(dir, backupName(id))
		if _, err := f.Root.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			return file // any other error is for the reader to report
		}
	}
	if f.Root.Exists(path) {
		return path // somebody has made a link of their own
	}
	return ""
}

// listedBackup is one entry of backupDir.
type listedBackup struct {
	id   int
	file string // as backupFile returns it
}

func (l listedBackup) inBackupDir() bool { return filepath.Dir(l.file) == backupDir }

// listBackups returns the newest first.
func (f Ledger) listBackups() ([]listedBackup, error) {
	entries, err := f.Root.ReadDir(backupDir, maxBackupDirSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var listed []listedBackup
	for _, entry := range entries {
		number, isJSON := strings.CutSuffix(entry.Name(), ".json")
		if id, err := strconv.Atoi(number); isJSON && err == nil {
			listed = append(listed, listedBackup{id, f.backupFile(id)})
		}
	}
	slices.SortFunc(listed, func(a, b listedBackup) int { return cmp.Compare(b.id, a.id) })
	return listed, nil
}

// BackupIDs lists the backups, newest first. Those that a reset has removed are left out.
func (f Ledger) BackupIDs() (ids []int, err error) {
	listed, err := f.listBackups()
	for _, entry := range listed {
		if entry.file != "" {
			ids = append(ids, entry.id)
		}
	}
	return ids, err
}

// PruneBackups keeps the ten newest backups, and also the ten newest for each replaced file. This stops a credential
// that changes often from pushing out the backups of the others. A backup that cannot be read is kept.
func (f Ledger) PruneBackups() error {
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
func (f Ledger) NewestBackup() (Backup, error) {
	ids, err := f.BackupIDs()
	if len(ids) == 0 {
		return Backup{}, err
	}
	return f.Backup(ids[0])
}

// Backups reads all backups, newest first.
func (f Ledger) Backups() ([]Backup, error) {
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
