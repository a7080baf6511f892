package launch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/launch/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/service"
)

const (
	kubeadmConfig = "/var/lib/kubelet/config.yaml"

	// kubeadmUnit has the effect of the unit and drop-in in kubeadm's deb and rpm packages.
	kubeadmUnit = `[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment=KUBELET_CONFIG_ARGS=--config=` + kubeadmConfig + `
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/sysconfig/kubelet
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
`
	fixTheUnit = "correct the unit (systemctl cat kubelet shows its files), then:  systemctl daemon-reload"
)

// errUnreadable marks a unit that is broken or past a limit. The running process says nothing of its next start.
var errUnreadable = errors.New(service.Name + " cannot be read")

// fromUnit returns the command line that the unit gives. loaded is nil if systemd cannot be asked.
func (r *reading) fromUnit(loaded *service.Definition) (invocation, error) {
	reader := &unitfile.Reader{Root: r.root}
	unit, err := reader.Load(r.specifiers())
	switch {
	case loaded != nil && !loaded.Broken:
		unit, defaults := r.asLoaded(loaded, unit)
		return r.invoke(&unitfile.Reader{Root: r.root}, unit, defaults)
	case loaded != nil:
		return invocation{}, unreadable(errors.New("systemd refuses to load it"))
	case noUnit(err):
		err = fmt.Errorf("%s: %w", service.Name, err)
		return invocation{}, unknownError{remedy.With(err, "unmask it:  systemctl unmask kubelet")}
	case err != nil:
		return invocation{}, unreadable(err)
	}
	defaults, err := reader.DefaultEnvironment(r.specifiers())
	if err != nil {
		return invocation{}, unreadable(err)
	}
	return r.invoke(reader, unit, defaults)
}

// unreadable does not wrap its cause: a missing environment file is no sign of a node that has yet to join.
func unreadable(cause error) error {
	return unknownError{remedy.With(fmt.Errorf("%w: %s", errUnreadable, cause.Error()), fixTheUnit)}
}

// assumeKubeadm uses kubeadm's packaged unit. A copy of /etc and /var alone still has the operator's drop-ins.
func (r *reading) assumeKubeadm(withDropIns bool) (invocation, error) {
	reader, unit := &unitfile.Reader{Root: r.root}, &unitfile.Service{}
	err := unit.Apply("kubeadm's packaged unit", []byte(kubeadmUnit), r.specifiers())
	if err == nil && withDropIns {
		err = reader.ApplyDropIns(unit, r.specifiers())
	}
	if err != nil {
		return invocation{}, unreadable(err)
	}
	if !withDropIns {
		return r.expand(reader, unit, nil)
	}
	// Without a main file, a drop-in has no earlier command to reset.
	unit.Commands = unit.Commands[max(0, len(unit.Commands)-1):]
	start, err := r.invoke(reader, unit, nil)
	if _, unknown := errors.AsType[unknownError](err); unknown {
		return r.withoutUnit(err, nil)
	}
	return start, err
}

func (r *reading) specifiers() unitfile.Specifiers {
	machineID, _ := r.root.ReadFile("/etc/machine-id")
	return unitfile.Specifiers{Unit: service.Name, Hostname: r.hostname, MachineID: string(bytes.TrimSpace(machineID))}
}

// asLoaded takes every value from systemd. The files, if any, only tell where a value was set.
func (r *reading) asLoaded(loaded *service.Definition, files *unitfile.Service) (*unitfile.Service, map[string]unitfile.Word) {
	const source = service.Name + " as systemd has loaded it"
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
		r.warnings = append(r.warnings, warn(ReloadPending, "the files of %s have changed, but count only after systemctl daemon-reload or a reboot", service.Name))
	}

	var manager unitfile.Service
	for _, assignment := range loaded.ManagerEnvironment {
		manager.Set(unitfile.Word{Text: assignment, Source: "systemd's own environment"})
	}
	return unit, manager.Environment
}

// kubeletName matches kubelet, kubelet.real and kubelet-1.34.3, but not kubelet.sh or kubelet-wrapper.
var kubeletName = regexp.MustCompile(`^kubelet([._-](real|bin|orig|original|distrib|v?[0-9].*))?$`)

// invoke returns the unit's command line, if the unit runs the kubelet itself.
func (r *reading) invoke(reader *unitfile.Reader, unit *unitfile.Service, defaults map[string]unitfile.Word) (invocation, error) {
	switch {
	case len(unit.Commands) == 0:
		return invocation{}, unreadable(errors.New("it has no ExecStart= command"))
	case len(unit.Commands) > 1:
		return invocation{}, unreadable(fmt.Errorf("%s adds a second command; an empty ExecStart= line must come first", unit.Commands[1].Source))
	case unit.RootDirectory != "" || unit.RootImage != "":
		return invocation{}, unreadable(errors.New("it gives the kubelet a root folder of its own"))
	}
	command := &unit.Commands[0]
	args, isKubelet := kubeletArguments(command.Program, command.Args)
	if !isKubelet || r.isScript(command.Program) {
		return invocation{}, unknownError{fmt.Errorf("%s starts it through %s, and no kubelet is running to show the result", command.Source, command.Program)}
	}
	command.Args = args
	return r.expand(reader, unit, defaults)
}

// kubeletArguments reports whether a program is the kubelet, going by its name.
func kubeletArguments(program string, args []string) ([]string, bool) {
	if path.Base(program) == "hyperkube" && len(args) > 0 && args[0] == "kubelet" {
		return args[1:], true
	}
	return args, kubeletName.MatchString(path.Base(program))
}

func (r *reading) expand(reader *unitfile.Reader, unit *unitfile.Service, defaults map[string]unitfile.Word) (invocation, error) {
	args, err := reader.Arguments(unit, unit.Commands[0], defaults)
	if err != nil {
		return invocation{}, unreadable(err)
	}
	dir, optional := strings.CutPrefix(unit.WorkingDirectory, "-")
	if dir == "~" {
		dir = "/root"
	}
	if !path.IsAbs(dir) || optional && !r.root.Exists(dir) {
		dir = "/"
	}
	flags, _ := parseFlags(args)
	for name, flag := range flags.values {
		if strings.Contains(flag.Text, unitfile.Unknown) && slices.Contains(credentialFlags, name) {
			return invocation{}, unknownError{fmt.Errorf("--%s in %s has a specifier that only the running systemd can expand", name, flag.Source)}
		}
	}
	r.warnIgnored(unit.Ignored, flags)
	return invocation{args, dir}, nil
}

// isScript reports whether program begins with "#!". A root folder need not hold the program at all.
func (r *reading) isScript(program string) bool {
	if !path.IsAbs(program) {
		for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
			if r.root.Exists(path.Join(dir, program)) {
				return r.isScript(path.Join(dir, program))
			}
		}
		return false
	}
	if info, err := r.root.Stat(program); err != nil || info.Size() > hostfs.MaxFileSize {
		return false
	}
	data, _ := r.root.ReadFile(program)
	return bytes.HasPrefix(data, []byte("#!"))
}
