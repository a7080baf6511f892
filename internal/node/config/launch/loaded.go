package launch

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
)

// asLoaded takes every value from systemd. The files, if any, only tell where a value was set.
func (r *reading) asLoaded(loaded *systemd.Definition, files *unitfile.Service) (*unitfile.Service, map[string]unitfile.Word) {
	const source = systemd.Name + " as systemd has loaded it"
	files = cmp.Or(files, &unitfile.Service{})
	unit := &unitfile.Service{Unset: loaded.UnsetEnvironment, WorkingDirectory: loaded.WorkingDirectory, Ignored: files.Ignored}
	if loaded.OwnRoot {
		unit.RootDirectory = source
	}
	for _, command := range loaded.Commands {
		unit.Commands = append(unit.Commands, unitfile.Command{Program: command.Program, Args: command.Args, Literal: command.Literal, Source: source})
	}
	for _, file := range loaded.EnvironmentFiles {
		unit.EnvironmentFiles = append(unit.EnvironmentFiles, unitfile.EnvironmentFile(file))
	}
	for _, assignment := range loaded.Environment {
		name, value, _ := strings.Cut(assignment, "=")
		if written, ok := files.Environment[name]; ok && written.Text == value {
			unit.Set(unitfile.Word{Text: assignment, Source: written.Source})
		} else {
			unit.Set(unitfile.Word{Text: assignment, Source: source})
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
		r.warnings = append(r.warnings, warn(ReloadPending, "the files of %s have changed, but count only after systemctl daemon-reload or a reboot", systemd.Name))
	}

	var manager unitfile.Service
	for _, assignment := range loaded.ManagerEnvironment {
		manager.Set(unitfile.Word{Text: assignment, Source: "systemd's own environment"})
	}
	return unit, manager.Environment
}
