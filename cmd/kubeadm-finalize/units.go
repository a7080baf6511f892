package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

const (
	// shortestUsefulTimeout leaves a run the time to get a certificate and write it.
	shortestUsefulTimeout = 5 * time.Second
	// unitLookupTimeout fits into the time that the pre-start hook's unit allows beyond beforeStartTimeout.
	unitLookupTimeout = 3 * time.Second
)

// withUnitSettings applies the settings of our systemd units to the command line.
//
// If systemd has started this process from one of those units, it returns the process with the arguments that the
// unit's settings are meant to give, or an error that says where the bad setting is. Otherwise it returns the process
// unchanged.
func withUnitSettings(ctx context.Context, p process) (process, error) {
	// A unit never passes --rootfs. When that flag comes before the command, it selects the root whose units are read.
	program, passed, rootfs := p.args[:1], p.args[1:], ""
	if len(passed) > 2 && passed[0] == "--rootfs" {
		program, passed, rootfs = p.args[:3], p.args[3:], passed[1]
	}
	hasFlag := func(names ...string) bool {
		return slices.ContainsFunc(passed, func(arg string) bool {
			name, _, _ := strings.Cut(arg, "=")
			return slices.Contains(names, name)
		})
	}
	if !hasFlag("--unattended", "--before-start", "--"+metricsFileFlag) || hasFlag("--rootfs") {
		return p, nil
	}
	a := &app{process: p, rootfs: rootfs}
	root, err := a.root()
	if err != nil {
		return p, nil // the command reports it
	}
	if _, err := a.parse(passed); err == nil && !root.Exists(install.SettingsFile) {
		return p, nil // the usual case, in which systemd does not need to be asked
	}
	lookup, cancel := context.WithTimeout(ctx, unitLookupTimeout)
	defer cancel()
	command, found := install.FindCommand(lookup, root, passed)
	if !found {
		return p, nil
	}

	if command.Role == install.TimerStatus {
		_, fault := a.inspect(lookup, command)
		command.Args, err = prepareMetrics(root, command, fault == nil)
	} else if _, fault := a.parse(command.Args); fault != nil {
		err = cmp.Or(install.CheckSettings(root), command.Explain(fault))
		if command.Role == install.TimerRun {
			a.reportBadSettings(ctx, err, api.Progress{Out: p.stderr})
		}
	}
	p.args = slices.Concat(program, command.Args)
	return p, err
}

// prepareMetrics returns the arguments for the timer's "status". If the settings do not work, it drops the arguments
// that come from them, so that "status" still runs and reports the problem. Otherwise the old metrics file would keep
// saying that the node is protected.
func prepareMetrics(root hostfs.Root, command install.Command, works bool) ([]string, error) {
	args := command.Args
	value := slices.Index(args, "--"+metricsFileFlag) + 1
	if value == 0 || value == len(args) {
		return args, nil
	}
	if !works {
		args = args[:value+1]
	}
	if slices.Contains(command.Passed, args[value]) {
		return args, nil
	}
	// The unit has created the directory only for the file that systemd passed. The settings name a different file, so
	// create its directory here.
	dir := path.Dir(args[value])
	host, err := root.HostPath(dir)
	if err == nil {
		err = hostfs.PathError("create", dir, change.MakeDir(host, 0o755))
	}
	return args, err
}

// parsedCommand is a command line that has been parsed by the real commands, and not run.
type parsedCommand struct {
	*app
	cmd *cobra.Command
}

// parse parses and validates a command line as the program does before it runs a command, but runs nothing.
func (a *app) parse(args []string) (parsedCommand, error) {
	// A unit's standard input is empty.
	other := &app{process: process{slices.Concat(a.args[:1], args), strings.NewReader(""), io.Discard, io.Discard, a.now}}
	cmd, flags, err := other.newRootCommand().Find(args)
	if misplaced := refuseMisplacedSecret(cmd, args); misplaced != nil {
		return parsedCommand{}, misplaced
	}
	if err == nil {
		cmd.InitDefaultHelpFlag()
		err = cmd.ParseFlags(flags)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err == nil && cmd.Flags().Changed("help") {
		err = errors.New("with --help, the command only prints its help")
	}
	return parsedCommand{other, cmd}, err
}

// protection returns the checker of the units under root.
func (a *app) protection(root hostfs.Root) install.Checker {
	return install.Checker{Root: root, Inspect: a.inspect}
}

// inspect implements install.Inspector.
func (a *app) inspect(ctx context.Context, command install.Command) (renewsControlPlane bool, err error) {
	parsed, err := a.parse(command.Args)
	if err != nil {
		return false, err
	}
	if parsed.rootfs != "" {
		return false, errors.New("with --rootfs the command works on another directory, and not on this node")
	}
	parsed.rootfs = a.rootfs
	switch name := strings.TrimPrefix(parsed.cmd.CommandPath(), parsed.cmd.Root().Name()+" "); {
	case command.Role == install.TimerStatus && name == "status":
		_, err := parsed.statusFlags.surveyor(parsed.app)
		return false, err
	case command.Role == install.TimerStatus:
		return false, nil // a command that an administrator has added
	case name != "run":
		return false, fmt.Errorf(`the command is %q, and not "run"`, name)
	}
	return parsed.inspectRun(ctx, command.Role)
}

// inspectRun reads a unit's inputs as "run" would, and returns an error if a flag would keep the run from renewing a
// certificate.
func (p parsedCommand) inspectRun(ctx context.Context, role install.Role) (renewsControlPlane bool, err error) {
	r := &p.runFlags
	skipped, err := p.cmd.Flags().GetStringSlice("skip-phases")
	if err != nil {
		return false, err
	}
	selection := r.resolve(p.app, kubeadm.RunnerOptions{SkipPhases: skipped})
	options := repair.Options{Policy: r.policy, Say: func(string, string) {}}
	if options.Surveyor, err = r.surveyor(p.app); err != nil {
		return false, err
	}
	if err := r.readInputs(ctx, p.app, &options); err != nil {
		return false, err
	}
	// A run continues if its token file is damaged, but the node could not recover with that token, so the damage is
	// reported here.
	if _, err := r.readToken(ctx, p.app, options.Surveyor.Root, r.tokenSource()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}

	switch {
	case r.policy.DryRun:
		return false, errors.New("with --dry-run nothing is renewed")
	case r.configDryRun:
		return false, fmt.Errorf("%s sets dryRun, so nothing is renewed", r.kubeadmConfig.path)
	case options.Surveyor.Offline:
		return false, errors.New("with --offline no certificate can be requested")
	case r.timeout < shortestUsefulTimeout:
		return false, fmt.Errorf("a --timeout of %s is too short to renew a certificate", r.timeout)
	case r.beforeStart && role != install.PreStartHook:
		return false, errors.New("with --before-start the kubelet is never restarted")
	case !r.beforeStart && role == install.PreStartHook:
		return false, errors.New("the hook needs --before-start; without that flag, the hook and the kubelet wait for each other")
	}
	for _, name := range skipped {
		if parent, _, _ := strings.Cut(name, "/"); parent == phases.KubeletFinalize().Name {
			return false, fmt.Errorf("--skip-phases leaves out %s, which renews the kubelet's certificate", name)
		}
		if !slices.ContainsFunc(runPhases(), func(phase kubeadm.Phase) bool { return phase.Name == name }) {
			return false, fmt.Errorf("--skip-phases names %q, which is not a phase", name)
		}
	}
	return !slices.Contains(selection.SkipPhases, phases.ControlPlane().Name), nil
}
