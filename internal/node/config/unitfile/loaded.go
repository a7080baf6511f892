package unitfile

import "github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"

// Loaded returns the unit as systemd has loaded it, and the manager's own variables. Every value is said to come from source.
func Loaded(loaded *systemd.Definition, source string) (unit *Service, defaults map[string]Word) {
	unit = &Service{Unset: loaded.UnsetEnvironment, WorkingDirectory: loaded.WorkingDirectory}
	if loaded.OwnRoot {
		unit.RootDirectory = source
	}
	for _, command := range loaded.Commands {
		unit.Commands = append(unit.Commands, Command{Program: command.Program, Args: command.Args, Literal: command.Literal, Source: source})
	}
	for _, file := range loaded.EnvironmentFiles {
		unit.EnvironmentFiles = append(unit.EnvironmentFiles, EnvironmentFile(file))
	}
	for _, assignment := range loaded.Environment {
		unit.Set(Word{Text: assignment, Source: "an Environment= line of " + source})
	}
	var manager Service
	for _, assignment := range loaded.ManagerEnvironment {
		manager.Set(Word{Text: assignment, Source: "systemd's own environment"})
	}
	return unit, manager.Environment
}
