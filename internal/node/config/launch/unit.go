package launch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const fixTheUnit = "correct the unit (systemctl cat kubelet shows its files), then:  systemctl daemon-reload"

// errUnreadable marks a unit that is broken or exceeds a limit. The running process then says nothing about the
// kubelet's next start.
var errUnreadable = errors.New(systemd.Name + " is not usable")

// fromUnit returns the command line that the unit gives. loaded is nil if systemd cannot be asked.
func (r *reading) fromUnit(loaded *systemd.Definition) (invocation, error) {
	reader := &unitfile.Reader{Root: r.root}
	defer func() { r.noteInputs(reader.Paths...) }()
	unit, err := reader.Load(r.specifiers())
	switch {
	case loaded != nil && !loaded.Broken:
		unit, defaults := r.asLoaded(loaded, unit)
		reader = &unitfile.Reader{Root: r.root, Paths: reader.Paths} // the environment files are counted against the limits separately
		return r.invoke(reader, unit, defaults)
	case loaded != nil && (err != nil || len(unit.Commands) == 1):
		return invocation{}, unreadable(cmp.Or(err, errors.New("systemd refuses to load it")))
	case noUnit(err):
		err = fmt.Errorf("%s: %w", systemd.Name, err)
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

// unreadable does not wrap its cause, because a missing environment file must not look like a node that has not joined
// a cluster.
func unreadable(cause error) error {
	return unknownError{remedy.With(fmt.Errorf("%w: %s", errUnreadable, cause.Error()), fixTheUnit)}
}

func (r *reading) specifiers() unitfile.Specifiers {
	machineID, _ := r.root.ReadFile("/etc/machine-id")
	machineID = bytes.TrimSpace(machineID[:min(len(machineID), 32)])
	return unitfile.Specifiers{Unit: systemd.Name, Hostname: r.hostname, MachineID: string(machineID)}
}

// invoke returns the unit's command line, if the unit runs the kubelet itself.
func (r *reading) invoke(reader *unitfile.Reader, unit *unitfile.Service, defaults map[string]unitfile.Word) (invocation, error) {
	switch {
	case len(unit.Commands) == 0:
		return invocation{}, unreadable(errors.New("it has no ExecStart= command"))
	case len(unit.Commands) > 1:
		return invocation{}, unreadable(fmt.Errorf("%s adds a second command; an empty ExecStart= line must come first", unit.Commands[1].Source))
	case unit.RootDirectory != "" || unit.RootImage != "":
		return invocation{}, unreadable(errors.New("it gives the kubelet a separate root directory (RootDirectory= or RootImage=)"))
	}
	command := &unit.Commands[0]
	r.noteInputs(r.locate(command.Program))
	args, isKubelet := kubeletArguments(command.Program, command.Args)
	if !isKubelet || r.isScript(command.Program) {
		return invocation{}, unknownError{fmt.Errorf("%s starts the kubelet through %s, and there is no running kubelet to read the flags from", command.Source, command.Program)}
	}
	command.Args = args
	return r.expand(reader, unit, defaults)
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
	r.noteUnseen(unit.EnvironmentFiles)
	return invocation{unit.Commands[0].Program, args, dir, kube.ReadProxyVariables(func(name string) string { return unit.Effective[name].Text })}, nil
}

// noteUnseen records an optional environment file that may exist on the node, but is not mounted into our pod.
func (r *reading) noteUnseen(files []unitfile.EnvironmentFile) {
	if !r.live || !r.root.IsPartial() {
		return
	}
	for _, file := range files {
		if r.root.OutOfView(file.Pattern) {
			r.unchecked = remedy.With(fmt.Errorf("the environment file %s is not mounted under this root", file.Pattern), mountIt)
		}
	}
}
