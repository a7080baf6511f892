package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// OptOutFile keeps unattended runs and the pre-start hook from changing the node while it exists.
const OptOutFile = settingsDir + "/disabled"

const (
	hookArgument = "--before-start"
	runInstall   = "kubeadm-finalize install"
)

var errNoHook = remedy.With(errors.New("the kubelet's unit has no pre-start hook that runs kubeadm-finalize"), runInstall)

// Enabled reports whether the timer is enabled.
func Enabled(root hostfs.Root) bool { return root.Exists(timerLink) }

// Inspector parses a unit's command as the program would, without running it. It returns an error if the
// command would fail or would not do its job, and otherwise whether the command renews the control plane.
type Inspector func(context.Context, Command) (renewsControlPlane bool, err error)

// Checker finds out whether a node renews its certificates by itself. It goes by what systemd has
// loaded, and by the units' files.
type Checker struct {
	Root    hostfs.Root
	Inspect Inspector
	// ControlPlane requires that the timer also renews the control plane.
	ControlPlane bool
	// Obstacle is why this machine would not be protected even if the units work, or nil.
	Obstacle error
}

// Check requires that the units are set up, that all their commands work with the settings, and that the timer's last run succeeded.
func (c Checker) Check(ctx context.Context) api.Protection {
	return c.check(ctx, func(reader commandReader) []error {
		faults := c.checkCommands(ctx, reader, TimerRun, PreStartHook, TimerStatus)
		if reader.manager != nil {
			faults = append(faults, checkLastRun(ctx, *reader.manager))
		}
		return faults
	})
}

// CheckRenewal is Check for a run that is in progress. It leaves out the result of the run before it, and the
// metrics, because neither says whether the node would come back after its certificate has expired.
func (c Checker) CheckRenewal(ctx context.Context) api.Protection {
	return c.check(ctx, func(reader commandReader) []error { return c.checkCommands(ctx, reader, TimerRun, PreStartHook) })
}

// check runs the checks of the set-up, and then checkUnits if the timer is enabled.
func (c Checker) check(ctx context.Context, checkUnits func(commandReader) []error) api.Protection {
	faults := []error{CheckSettings(c.Root), c.Obstacle}
	if c.Root.Exists(OptOutFile) {
		faults = append(faults, remedy.With(errors.New(OptOutFile+" exists"), "to allow unattended runs again:  rm "+OptOutFile))
	}
	if !Enabled(c.Root) {
		return protectionWith(append(faults, remedy.With(errors.New("the timer is not enabled"), runInstall)))
	}
	if findProgram(c.Root) == "" {
		faults = append(faults, remedy.With(errors.New("the systemd units cannot find "+programName), runInstall))
	}
	reader := commandReader{root: c.Root}
	switch manager, err := systemd.ConnectManager(ctx, c.Root); {
	case err == nil:
		defer manager.Close()
		reader.manager = &manager
		faults = append(faults, checkLoaded(ctx, manager)...)
	case !errors.Is(err, systemd.ErrNoManager):
		faults = append(faults, err)
	}
	return protectionWith(append(faults, checkUnits(reader)...))
}

// protectionWith skips the faults that are nil. The next step is that of the first fault which has one.
func protectionWith(faults []error) api.Protection {
	protection := api.Protection{Lacking: []string{}}
	for _, fault := range faults {
		if failure := api.NewFailure(fault); failure != nil && !slices.Contains(protection.Lacking, failure.Message) {
			protection.Lacking, protection.Remedy = append(protection.Lacking, failure.Message), cmp.Or(protection.Remedy, failure.Remedy)
		}
	}
	protection.Protected = len(protection.Lacking) == 0
	return protection
}

// checkCommands reports a bad setting once, although several commands may be given it.
func (c Checker) checkCommands(ctx context.Context, reader commandReader, roles ...Role) (faults []error) {
	if CheckSettings(c.Root) != nil {
		return nil // that fault stops every run, and is reported already
	}
	var causes []string
	for _, role := range roles {
		commands, err := reader.read(ctx, role)
		if onDisk, diskErr := reader.readFiles(role); diskErr == nil && len(onDisk) == 0 {
			commands = nil // what systemd has loaded is gone after the next boot
		}
		switch {
		case err != nil:
			faults = append(faults, remedy.With(err, "to see the unit's files:  systemctl cat "+role.unit))
		case len(commands) == 0 && role == PreStartHook:
			faults = append(faults, errNoHook)
		case len(commands) == 0 && role == TimerRun:
			faults = append(faults, remedy.With(fmt.Errorf("cannot find an ExecStart= command in %s that runs %s", service, programName),
				"remove the override that replaces the command; this shows the unit's files:  systemctl cat "+service))
		}
		renewsControlPlane := false
		for _, command := range commands {
			renews, err := c.Inspect(ctx, command)
			// A command that fails is not also reported for leaving out the control plane.
			renewsControlPlane = renewsControlPlane || renews || err != nil
			if err != nil && !slices.Contains(causes, err.Error()) {
				causes, faults = append(causes, err.Error()), append(faults, command.Explain(err))
			}
		}
		if c.ControlPlane && role == TimerRun && len(commands) > 0 && !renewsControlPlane {
			faults = append(faults, remedy.With(errors.New("automatic renewal of the control plane's certificates is off"),
				"remove any flag that turns it off from "+SettingsFile+", then:  "+runInstall+" --renew-control-plane"))
		}
	}
	return faults
}

func checkLastRun(ctx context.Context, manager systemd.Manager) error {
	result, err := manager.Result(ctx, service)
	if err != nil || result == systemd.Success {
		return err
	}
	return remedy.With(fmt.Errorf("the timer's last run failed with systemd's result %q", result),
		"to see why:  journalctl -u kubeadm-finalize -n 30\ncorrect the cause, then run the service again:  systemctl start "+service)
}

// checkLoaded returns a fault for each thing that Install has systemd load or start, but that systemd has not.
func checkLoaded(ctx context.Context, manager systemd.Manager) (faults []error) {
	require := func(otherwise error, holds bool, err error) {
		if err != nil || !holds {
			faults = append(faults, cmp.Or(err, otherwise))
		}
	}
	holds, err := manager.Active(ctx, timer)
	require(remedy.With(errors.New("the timer is not running"), runInstall), holds, err)
	holds, err = manager.Loaded(ctx, service)
	require(remedy.With(errors.New(service+" is missing, masked or faulty"), runInstall), holds, err)
	// Before the kubelet is installed, systemd has no unit to add the hook to.
	if holds, err = manager.Loaded(ctx, systemd.Name); holds {
		loaded, err := manager.Definition(ctx, systemd.Name, PreStartHook.key)
		require(errNoHook, slices.ContainsFunc(loaded.Commands, func(c systemd.Command) bool { return slices.Contains(c.Args, hookArgument) }), err)
	}
	require(errNoHook, true, err)
	return faults
}
