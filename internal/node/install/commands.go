package install

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Role is one of the places in which a unit runs this program.
type Role struct {
	name string
	// unit has the command in its list named key, such as ExecStart.
	unit, key string
}

// The roles.
var (
	TimerRun     = Role{`the timer's "run"`, service, "ExecStart"}
	TimerStatus  = Role{`the command that the timer runs to write the metrics`, service, "ExecStopPost"}
	PreStartHook = Role{"the pre-start hook", systemd.Name, "ExecStartPre"}
)

// Command is one command line of this program in a unit, without the program's name.
type Command struct {
	Role Role
	// Passed are the arguments as systemd passes them.
	Passed []string
	// Args are the intended arguments. They differ from Passed if systemd loses a setting only because of how
	// SettingsFile was saved, for example with a byte order mark.
	Args []string
	// origins are the files and lines that the settings in Args come from.
	origins []string
}

// Explain adds to an error about the command line which files and lines its settings come from.
func (c Command) Explain(fault error) error {
	if len(c.origins) == 0 {
		return remedy.With(fmt.Errorf("%s does not work: %w", c.Role.name, fault), "to see how the unit runs the command:  systemctl cat "+c.Role.unit)
	}
	return remedy.With(fmt.Errorf("%s does not work with the settings in %s: %w", c.Role.name, strings.Join(c.origins, " and "), fault), correctSettings)
}

// FindCommand returns the command to which systemd passes exactly these arguments, if there is one.
// It leaves a unit that cannot be read for Check to report.
func FindCommand(ctx context.Context, root hostfs.Root, passed []string) (Command, bool) {
	return find(ctx, root, func(c Command) bool { return slices.Equal(c.Passed, passed) }, TimerRun, TimerStatus, PreStartHook)
}

// CommandOf returns the first command that has the role, if there is one.
func CommandOf(ctx context.Context, root hostfs.Root, role Role) (Command, bool) {
	return find(ctx, root, func(Command) bool { return true }, role)
}

func find(ctx context.Context, root hostfs.Root, matches func(Command) bool, roles ...Role) (Command, bool) {
	reader := commandReader{root: root}
	if manager, err := systemd.ConnectManager(ctx, root); err == nil {
		defer manager.Close()
		reader.manager = &manager
	}
	for _, role := range roles {
		commands, _ := reader.read(ctx, role)
		if i := slices.IndexFunc(commands, matches); i >= 0 {
			return commands[i], true
		}
	}
	return Command{}, false
}

// commandReader works out the command lines of the units.
type commandReader struct {
	root    hostfs.Root
	manager *systemd.Manager // nil where no systemd runs
}

// read returns the commands that systemd has loaded for a role, followed by the commands in the unit's files, which
// apply from the next boot. After an error it returns what it has found so far.
func (r commandReader) read(ctx context.Context, role Role) ([]Command, error) {
	onDisk, diskErr := r.readFiles(role)
	if r.manager == nil {
		return onDisk, diskErr
	}
	definition, err := r.manager.Definition(ctx, role.unit, role.key)
	if err != nil || definition.Broken {
		return onDisk, errors.Join(err, diskErr)
	}
	unit, defaults := unitfile.Loaded(&definition, role.unit)
	loaded, err := r.expand(role, unit, defaults)
	switch {
	case err != nil || len(loaded) == 0:
		return nil, err
	case diskErr != nil && definition.NeedDaemonReload:
		return loaded, diskErr
	case diskErr != nil:
		return loaded, nil // the files hold something that only systemd can work out, such as the specifier %H
	}
	onlySystemdCanExpand := func(c Command) bool { return strings.Contains(strings.Join(c.Args, ""), unitfile.Unknown) }
	return append(loaded, slices.DeleteFunc(onDisk, onlySystemdCanExpand)...), nil
}

func (r commandReader) readFiles(role Role) ([]Command, error) {
	reader, specifiers := &unitfile.Reader{Root: r.root, CommandKey: role.key}, unitfile.Specifiers{Unit: role.unit}
	unit, err := reader.Load(specifiers)
	if role == PreStartHook && (errors.Is(err, unitfile.ErrNotFound) || errors.Is(err, unitfile.ErrMasked)) {
		// The hook may be installed before the kubelet is.
		unit = &unitfile.Service{CommandKey: role.key}
		err = reader.ApplyDropIns(unit, specifiers)
	}
	var defaults map[string]unitfile.Word
	if err == nil {
		defaults, err = reader.DefaultEnvironment(specifiers)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", role.unit, err)
	}
	return r.expand(role, unit, defaults)
}

// expand returns those of the unit's commands that run this program, directly or through a program such as env.
func (r commandReader) expand(role Role, unit *unitfile.Service, defaults map[string]unitfile.Word) ([]Command, error) {
	// If SettingsFile is faulty, no run goes ahead, so there are no lost settings to restore. CheckSettings reports the
	// fault.
	plain := r.root
	settings, err := readSettings(r.root)
	if err == nil && len(settings) > 0 {
		if plain, err = withPlainSettings(r.root, settings); err != nil {
			return nil, err
		}
	}
	var commands []Command
	for _, written := range unit.Commands {
		program := slices.IndexFunc(append([]string{written.Program}, written.Args...), func(word string) bool { return path.Base(word) == programName })
		if program < 0 {
			continue
		}
		written.Args = written.Args[program:]
		passed, passedErr := (&unitfile.Reader{Root: r.root}).Arguments(unit, written, defaults)
		intended, intendedErr := (&unitfile.Reader{Root: plain}).Arguments(unit, written, defaults)
		if err := errors.Join(passedErr, intendedErr); err != nil {
			return nil, fmt.Errorf("cannot read the environment of %s: %w", role.unit, err)
		}
		commands = append(commands, Command{role, unitfile.Texts(passed), unitfile.Texts(intended), origins(written, intended, settings)})
	}
	return commands, nil
}

// origins lists where the flags come from that variables add to a command. For SettingsFile it gives the lines.
func origins(written unitfile.Command, expanded []unitfile.Word, settings []assignment) []string {
	sources := sets.New[string]()
	for _, word := range expanded {
		if word.Source != written.Source && strings.HasPrefix(word.Text, "-") || word.Source == SettingsFile {
			sources.Insert(word.Source)
		}
	}
	if sources.Has(SettingsFile) {
		for _, setting := range settings {
			if setting.value != "" && slices.Contains(written.Args, "$"+setting.name) {
				sources.Delete(SettingsFile).Insert(fmt.Sprintf("%s, line %d", SettingsFile, setting.line))
			}
		}
	}
	return sets.List(sources)
}
