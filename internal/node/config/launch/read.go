package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const nameTheConfig = "specify the kubelet's configuration file, for example:  --kubelet-config " + kubeadmConfig + "\n" +
	"if the kubelet's other paths are not kubeadm's defaults, also add --kubelet-kubeconfig and --kubelet-cert-dir"

const mountIt = "mount that directory, or run this on the node itself"

// reading holds the state of one call of Read.
type reading struct {
	root      hostfs.Root
	overrides Overrides
	hostname  string
	live      bool // the root is a running system's, and not a copy or a mounted disk
	warnings  []Warning
	unchecked error    // see Kubelet.Unchecked
	inputs    []string // see Kubelet.Inputs
	swapFault error    // why the kubelet would exit over swap
}

// invocation is a kubelet's command line.
type invocation struct {
	program string // as it was named; empty if unknown
	args    []unitfile.Word
	dir     string // the working directory
	proxy   kube.ProxyVariables
}

// unknownError means that the kubelet's command line cannot be determined from the unit.
type unknownError struct{ error }

func (e unknownError) Unwrap() error { return e.error }

// Read works out the kubelet's settings. unit is nil where there is no service manager.
// An error means that they cannot be determined, or that the kubelet would not start; it carries a remedy.
// It wraps fs.ErrNotExist only if the node has not joined a cluster.
func Read(ctx context.Context, root hostfs.Root, unit *systemd.Unit, overrides Overrides) (Kubelet, error) {
	var loaded *systemd.Definition
	if unit != nil {
		definition, err := unit.Definition(ctx)
		if err != nil {
			return Kubelet{}, err
		}
		loaded = &definition
	}
	kubelet, err := read(root, loaded, overrides)
	kubelet.checkFlags(ctx, root)
	return kubelet, err
}

func read(root hostfs.Root, loaded *systemd.Definition, overrides Overrides) (Kubelet, error) {
	table, ours := proc.Open(root)
	r := &reading{root: root, overrides: overrides, hostname: hostname(root), live: ours && table.Live != ""}
	if overrides.SharesHostname && r.live {
		r.hostname, _ = os.Hostname()
	}
	mainPID := 0
	if loaded != nil {
		mainPID = loaded.MainPID
	}
	seen := scanProcesses(root, mainPID)

	if loaded != nil && loaded.State == systemd.Stopped && seen.kubelet == nil && seen.distribution != "" {
		return Kubelet{ManagedBy: seen.distribution}, nil // starting the unit would make two kubelets
	}
	start, err := r.fromUnit(loaded)
	if noUnit(err) {
		if owner := r.owner(seen); owner != "" {
			return Kubelet{ManagedBy: owner}, nil
		}
	}
	if _, unknown := errors.AsType[unknownError](err); unknown {
		start, err = r.withoutUnit(err, seen.kubelet)
	}
	if r.unchecked != nil && seen.kubelet != nil {
		start.args = seen.kubelet.args // they include the flags from files that are not mounted here
	}
	var settings Settings
	if err == nil {
		settings, err = r.settings(start)
	}
	switch {
	case (errors.Is(err, fs.ErrNotExist) || errors.Is(err, errConfigLost)) && seen.distribution != "":
		return Kubelet{ManagedBy: seen.distribution}, nil // the unit is the leftover
	case err != nil:
		return Kubelet{}, err
	}
	kubelet := Kubelet{Settings: settings, Hostname: r.hostname, Refusal: r.swapFault}
	if seen.kubelet != nil {
		r.compare(start, seen.kubelet)
		r.noteInputs(r.locate(start.program))
		kubelet.Inputs, kubelet.NewFlagsIn = r.inputs, newFlagsIn(start, seen.kubelet)
		kubelet.Process, kubelet.untried = &seen.kubelet.Process, r.untried(start, seen.kubelet)
	}
	kubelet.Warnings, kubelet.Unchecked = r.warnings, r.unchecked
	return kubelet, nil
}

func noUnit(err error) bool {
	return errors.Is(err, unitfile.ErrNotFound) || errors.Is(err, unitfile.ErrMasked)
}

// withoutUnit finds the kubelet's command line when the unit does not show it. reason says why the unit does not.
func (r *reading) withoutUnit(reason error, running *process) (invocation, error) {
	switch {
	case running != nil && !errors.Is(reason, errUnreadable):
		start := running.invocation
		if r.locate(start.program) == "" {
			start.program = "" // a wrapper may run the kubelet from a file system of its own
		}
		return start, nil
	case errors.Is(reason, unitfile.ErrNotFound):
		r.warnings = append(r.warnings, warn(Assumed, "there is no %s and no running kubelet, so kubeadm's layout is assumed", systemd.Name))
		return guessed(r.assumeKubeadm(true))
	case r.overrides.KubeletConfig != "":
		r.warnings = append(r.warnings, warn(Assumed, "kubeadm's layout is assumed for everything except --kubelet-config: %v", reason))
		return guessed(r.assumeKubeadm(false))
	}
	next := nameTheConfig
	if first := remedy.Of(reason); first != "" {
		next = first + "\nor " + next
	}
	return invocation{}, remedy.With(fmt.Errorf("cannot tell how the kubelet is started: %s", reason.Error()), next)
}

// guessed clears the program of an assumed command line, so that the installed kubelet is never tested against a guess.
func guessed(start invocation, err error) (invocation, error) {
	start.program = ""
	return start, err
}

// compare warns if the running kubelet got other credential flags than the next one will.
func (r *reading) compare(next invocation, running *process) {
	planned, _ := parseFlags(next.args)
	actual, err := parseFlags(running.args)
	if err != nil {
		return
	}
	for _, name := range credentialFlags {
		if now, later := actual.describe(name), planned.describe(name); now != later {
			r.warnings = append(r.warnings, warn(ProcessDiffers, "the running kubelet (process %d) has %s, but after a restart, %s will start the kubelet with %s",
				running.PID, now, systemd.Name, later))
		}
	}
}
