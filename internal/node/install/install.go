// Package install sets a node up to repair itself, removes that setup, and checks whether a node is set up.
package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	units "github.com/kubeadm-finalize/kubeadm-finalize/manifests/systemd"
)

// RenewalFile adds the control-plane phase to every unattended run while it exists. Unlike a flag in
// a unit, it also reaches the units that a package or an administrator owns.
const RenewalFile = settingsDir + "/renew-control-plane"

const (
	settingsDir = "/etc/kubeadm-finalize"
	unitDir     = "/etc/systemd/system"

	service, timer, hook = "kubeadm-finalize.service", "kubeadm-finalize.timer", "20-kubeadm-finalize.conf"

	hookPath  = unitDir + "/" + systemd.Name + ".d/" + hook
	timerLink = unitDir + "/timers.target.wants/" + timer

	renewalText = "While this file exists, unattended runs of kubeadm-finalize also renew the control plane.\n"
)

// packageDirs are where packages put units.
var packageDirs = []string{"/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}

// ErrPartial marks an error after which some files are changed. The same command finishes the job.
var ErrPartial = errors.New("the change is not in effect")

// Options say where to work, and how.
type Options struct {
	Root   hostfs.Root
	DryRun bool
	// Say prints a line of progress.
	Say func(text string)
	// OnChange is told of each file that is changed, or in a dry run would be, and of the timer's start or stop. It may be nil.
	OnChange func(api.Change)
}

// Report announces one change.
func (o Options) Report(action, path, text string) {
	o.Say(text)
	if o.OnChange != nil {
		o.OnChange(api.Change{Action: action, Path: path})
	}
}

// Install writes and enables the timer and the pre-start hook. program is the content of this binary, which Install
// copies if the units would not find it. If renewControlPlane is nil, the setting of an earlier install is kept.
func Install(ctx context.Context, options Options, program []byte, renewControlPlane *bool) error {
	root := options.Root
	if root.IsHost() && !root.Exists("/run/systemd/system") && !root.Exists("/usr/lib/systemd/systemd") && !root.Exists("/lib/systemd/systemd") {
		return remedy.With(errors.New("this machine has no systemd"), "have cron run this every hour:  kubeadm-finalize run --unattended --renew-control-plane")
	}
	files, err := openFiles(options)
	if err != nil {
		return err
	}
	if err := files.wantProgram(program); err != nil {
		return err
	}
	timerPath := unitDir + "/" + timer
	for _, name := range []string{service, timer} {
		own := path.Join(unitDir, name)
		if target, err := root.Resolve(own); err == nil && target == "/dev/null" {
			return remedy.With(fmt.Errorf("%s is masked", name), "systemctl unmask "+name)
		}
		packaged := findPackaged(root, name)
		if packaged == "" {
			files.want(own, shipped(name))
			continue
		}
		// Remove a copy that we installed before the package. It would hide the package's unit, and any upgrade of that
		// unit.
		files.remove(own)
		if name == timer && !files.staysForeign(own) {
			timerPath = packaged
		}
	}
	files.want(hookPath, shipped(hook))
	switch switchedOff := files.wasOurs(hookPath) && !root.Exists(RenewalFile); {
	case renewControlPlane == nil && switchedOff:
		options.Say("Automatic renewal of the control plane's certificates stays off; --renew-control-plane turns it on")
	case renewControlPlane != nil && !*renewControlPlane:
		files.removeAny(RenewalFile)
	case !root.Exists(RenewalFile):
		files.wantFirst(RenewalFile, hostfs.Entry{Kind: hostfs.File, Mode: 0o644, Data: []byte(renewalText)})
	}
	if target, err := root.Resolve(timerLink); err != nil || !root.Exists(target) || files.removes(target) {
		files.wantAnyway(timerLink, hostfs.Entry{Kind: hostfs.Link, Target: timerPath})
	}
	if err := files.apply(); err != nil || options.DryRun {
		return err
	}
	return activate(ctx, options, files.changed())
}

// activate also finishes an install that was killed before it got this far.
func activate(ctx context.Context, options Options, changed bool) error {
	manager, err := systemd.ConnectManager(ctx, options.Root)
	if errors.Is(err, systemd.ErrNoManager) {
		options.Say("systemd is not running here, so the timer will start at the next boot")
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrPartial, err)
	}
	defer manager.Close()
	if !changed && len(checkLoaded(ctx, manager)) == 0 {
		options.Say("Nothing to do")
		return nil
	}
	if err = manager.Reload(ctx); err == nil {
		err = manager.Start(ctx, timer)
	}
	if err != nil {
		return remedy.With(fmt.Errorf("%w: %w", ErrPartial, err), "correct the problem, and then install again; to see the problem:  systemctl status "+timer)
	}
	options.Report("start", timer, "Started "+timer)
	return nil
}

// Uninstall stops and disables the timer, and removes what Install has written and nobody has edited since. It also
// removes the timer's metrics file, which would otherwise say forever that the node is protected.
func Uninstall(ctx context.Context, options Options) error {
	files, err := openFiles(options)
	if err != nil {
		return err
	}
	files.removeAny(timerLink)
	files.removeAny(RenewalFile)
	if metrics := metricsFile(ctx, options.Root); metrics != "" {
		files.removeAny(metrics)
	}
	for _, file := range []string{hookPath, unitDir + "/" + timer, unitDir + "/" + service} {
		files.remove(file)
	}
	files.removeProgram()
	files.removeAny(recordPath)
	if options.DryRun {
		return files.apply()
	}

	manager, err := systemd.ConnectManager(ctx, options.Root)
	if errors.Is(err, systemd.ErrNoManager) {
		return files.apply()
	}
	if err != nil {
		return err
	}
	defer manager.Close()
	// A run that is under way is left to finish.
	active, err := manager.Active(ctx, timer)
	if active {
		if err = manager.Stop(ctx, timer); err == nil {
			options.Report("stop", timer, "Stopped "+timer)
		}
	}
	if err == nil {
		// Otherwise systemd would go on listing the service as failed, and a later install would take that for its own.
		err = manager.ForgetFailure(ctx, service)
	}
	if err != nil {
		return err
	}
	if err := files.apply(); err != nil {
		return err
	}
	if err := manager.Reload(ctx); err != nil {
		return remedy.With(fmt.Errorf("%w: %w", ErrPartial, err), "systemctl daemon-reload")
	}
	if !active && !files.changed() {
		options.Say("Nothing to do")
	}
	return nil
}

// metricsFile returns the file that the timer has written its metrics to, or "".
func metricsFile(ctx context.Context, root hostfs.Root) string {
	command, _ := CommandOf(ctx, root, TimerStatus)
	at := slices.Index(command.Args, "--metrics-file") + 1
	if at == 0 || at == len(command.Args) {
		return ""
	}
	// A wrong setting may name somebody else's file.
	if content, err := root.ReadFile(command.Args[at]); err != nil || !bytes.HasPrefix(content, []byte("# HELP kubeadm_finalize_")) {
		return ""
	}
	return command.Args[at]
}

func shipped(name string) hostfs.Entry {
	data, _ := fs.ReadFile(units.Files, name) // they are compiled in
	return hostfs.Entry{Kind: hostfs.File, Mode: 0o644, Data: data}
}

func findPackaged(root hostfs.Root, name string) string {
	for _, dir := range packageDirs {
		if unit := path.Join(dir, name); root.Exists(unit) {
			return unit
		}
	}
	return ""
}
