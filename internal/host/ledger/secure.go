package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
)

// Move names a file with a secret that "kubeadm reset" would leave, and the place where it belongs.
type Move struct{ From, To string }

// task is one step of SecureKeys. It can be repeated after a kill.
type task struct {
	do   func() error
	done string // a line of progress, or ""
}

// SecureKeys makes sure that no key or token of ours is stored where it would survive "kubeadm reset". It moves the
// secrets of this installation, performs the given moves, and removes the secrets that an earlier reset has left
// behind.
//
// It writes nothing, not even the lock, if there is nothing to do. If another run holds the lock, the work is left to that run.
func (f Ledger) SecureKeys(ctx context.Context, say func(string), moves ...Move) error {
	if tasks, err := f.securingTasks(moves); len(tasks) == 0 {
		return err
	}
	unlock, err := f.Lock(ctx, false)
	if errors.Is(err, ErrBusy) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()

	// Continue after a failure, so that one file that cannot be moved does not block the others.
	tasks, err := f.securingTasks(moves)
	for _, next := range tasks {
		if failure := next.do(); failure != nil {
			err = errors.Join(err, failure)
		} else if next.done != "" {
			say(next.done)
		}
	}
	return err
}

func (f Ledger) securingTasks(moves []Move) ([]task, error) {
	backups, backupsErr := f.backupTasks()
	token, tokenErr := f.tokenFileTasks()
	tasks, err := slices.Concat(backups, token), errors.Join(backupsErr, tokenErr)

	for _, move := range slices.Concat(moves, []Move{Renewal.move(), Exchange.move()}) {
		if !f.isRegular(move.From) {
			continue
		}
		switch left, leftErr := f.LeftByReset(move.From); {
		case leftErr != nil:
			err = errors.Join(err, leftErr)
		case left:
			tasks = append(tasks, f.discarding(move.From))
		default:
			tasks = append(tasks, task{func() error { return f.move(move) }, fmt.Sprintf("Moved %q to %q, so that a future kubeadm reset would also delete it", move.From, move.To)})
		}
	}
	for _, path := range change.Leftovers(f.Root, Dir, backupDir, constants.KubernetesDir) {
		tasks = append(tasks, task{do: func() error { return remove(f.Root, path) }})
	}
	return tasks, err
}

func (f Ledger) backupTasks() (tasks []task, err error) {
	listed, err := f.listBackups()
	if err != nil {
		return nil, err
	}
	tasks, err = f.unlistedBackupTasks(listed)
	misplaced := slices.DeleteFunc(listed, func(entry listedBackup) bool { return entry.file != "" && !entry.inBackupDir() })
	if len(misplaced) == 0 {
		return tasks, err
	}
	reset, state, resetErr := f.wasReset()
	if resetErr != nil {
		return tasks, errors.Join(err, resetErr)
	}
	for _, entry := range misplaced {
		path := Backup{ID: entry.id}.Path()
		left := reset || entry.id < state.FirstBackup
		if !left && entry.inBackupDir() {
			if left, resetErr = f.LeftByReset(path); resetErr != nil {
				err = errors.Join(err, resetErr)
				continue
			}
		}
		switch {
		case left:
			tasks = append(tasks, f.discarding(path))
		case entry.inBackupDir():
			tasks = append(tasks, task{func() error { return f.moveBackup(entry.id) }, fmt.Sprintf("Moved %q and left a link in its place, so that a future kubeadm reset would also delete the keys in it", path)})
		}
		// A dangling link is kept, because its file may reappear when the manifests directory is moved back.
	}
	return tasks, err
}

// unlistedBackupTasks removes the backup files that have no link. Either somebody has deleted the link, or a run was
// killed before it created the link.
func (f Ledger) unlistedBackupTasks(listed []listedBackup) (tasks []task, err error) {
	for _, dir := range keyDirs {
		entries, listErr := f.Root.ReadDir(dir, maxBackupDirSize)
		if !errors.Is(listErr, fs.ErrNotExist) {
			err = errors.Join(err, listErr)
		}
		for _, entry := range entries {
			hasLink := slices.ContainsFunc(listed, func(backup listedBackup) bool { return backupName(backup.id) == entry.Name() })
			if strings.HasPrefix(entry.Name(), backupPrefix) && !hasLink {
				tasks = append(tasks, task{do: func() error { return remove(f.Root, filepath.Join(dir, entry.Name())) }})
			}
		}
	}
	return tasks, err
}

func (f Ledger) discarding(path string) task {
	return task{func() error { return remove(f.Root, path) }, fmt.Sprintf("Removed %q, which was left by an earlier installation", path)}
}

// move copies and then removes, since the two paths may be on different file systems.
func (f Ledger) move(move Move) error {
	data, err := f.Root.ReadFile(move.From)
	if err == nil {
		err = write(f.Root, move.To, data)
	}
	if err != nil {
		return err
	}
	return remove(f.Root, move.From)
}

// moveBackup copies the bytes unchanged, so that nothing is lost even if this release cannot decode the file.
func (f Ledger) moveBackup(id int) error {
	data, err := f.Root.ReadFileUpTo(Backup{ID: id}.Path(), maxBackupSize)
	if err != nil {
		return err
	}
	backup, err := f.Backup(id)
	dir := f.keyDirFor(backup.Edits)
	if err != nil {
		dir = f.dirForOtherKeys() // it may hold any key
	}
	return f.storeBackup(id, dir, data)
}

func (f Ledger) isRegular(path string) bool {
	info, err := f.Root.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
