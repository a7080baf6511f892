package launch

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
)

// asLoaded takes every value from systemd. The files, if any, only tell where a value was set.
func (r *reading) asLoaded(loaded *systemd.Definition, files *unitfile.Service) (*unitfile.Service, map[string]unitfile.Word) {
	files = cmp.Or(files, &unitfile.Service{})
	unit, defaults := unitfile.Loaded(loaded, systemd.Name+" as systemd has loaded it")
	unit.Ignored = files.Ignored
	for name, written := range files.Environment {
		if value, set := unit.Environment[name]; set && value.Text == written.Text {
			unit.Environment[name] = written
		}
	}
	sameCommands := slices.EqualFunc(unit.Commands, files.Commands, func(a, b unitfile.Command) bool {
		return path.Base(a.Program) == path.Base(b.Program) && slices.Equal(a.Args, b.Args) && a.Literal == b.Literal
	})
	if sameCommands {
		for i := range unit.Commands {
			unit.Commands[i].Source = files.Commands[i].Source
		}
	}
	// systemd also asks for a reload after changes that cannot matter here, even to other units.
	if loaded.NeedDaemonReload && (!sameCommands || !maps.Equal(unit.Environment, files.Environment) ||
		!slices.Equal(unit.EnvironmentFiles, files.EnvironmentFiles) || !slices.Equal(unit.Unset, files.Unset) ||
		unit.WorkingDirectory != files.WorkingDirectory) {
		r.warnings = append(r.warnings, warn(ReloadPending, "the files of %s have changed, but the changes take effect only after systemctl daemon-reload or a reboot", systemd.Name))
	}

	return unit, defaults
}
