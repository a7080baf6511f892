package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// BackupList is the output of "rollback --list". It holds no file content, which includes keys.
type BackupList struct {
	Header
	Backups []Backup `json:"backups"`
}

// Backup is one row of the list.
type Backup struct {
	Path       string    `json:"path"`
	Time       time.Time `json:"time"`
	RolledBack bool      `json:"rolledBack"`
	Changes    []Change  `json:"changes"`
}

// NewBackupList describes the backups.
func NewBackupList(backups []journal.Backup) BackupList {
	list := BackupList{Header: NewHeader("BackupList"), Backups: []Backup{}}
	for _, backup := range backups {
		list.Backups = append(list.Backups, Backup{backup.Path(), backup.Time, backup.RolledBack, changes(backup.Edits)})
	}
	return list
}

// Text prints the list for people.
func (l BackupList) Text(out io.Writer) error {
	var text strings.Builder
	if len(l.Backups) == 0 {
		text.WriteString("There are no backups.\n")
	}
	for _, backup := range l.Backups {
		state := ""
		if backup.RolledBack {
			state = "  (rolled back)"
		}
		fmt.Fprintf(&text, "%s  %s%s\n", diagnosis.Moment(backup.Time), backup.Path, state)
		for _, change := range backup.Changes {
			fmt.Fprintf(&text, "  %-6s %s\n", change.Action, Line(change.Path))
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
