package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// NewBackupList describes the backups.
func NewBackupList(backups []ledger.Backup) api.BackupList {
	list := api.BackupList{Header: api.NewHeader("BackupList"), Backups: []api.Backup{}}
	for _, backup := range backups {
		list.Backups = append(list.Backups, api.Backup{
			Number: backup.ID, Path: backup.Path(), Time: backup.Time, RolledBack: backup.RolledBack, Changes: changes(backup.Edits),
		})
	}
	return list
}

// Backups prints the list for people.
func Backups(out io.Writer, l api.BackupList) error {
	var text strings.Builder
	if len(l.Backups) == 0 {
		text.WriteString("There are no backups.\n")
	}
	for _, backup := range l.Backups {
		state := ""
		if backup.RolledBack {
			state = "  (rolled back)"
		}
		fmt.Fprintf(&text, "Backup %d  %s  %s%s\n", backup.Number, pki.Moment(backup.Time), backup.Path, state)
		for _, change := range backup.Changes {
			fmt.Fprintf(&text, "  %-6s %s\n", change.Action, api.Line(change.Path))
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
