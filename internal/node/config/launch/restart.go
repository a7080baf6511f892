package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// A running kubelet shows only that its old inputs worked. This file finds out what a restart would load.

// noteInputs adds files to Kubelet.Inputs. It leaves out the drop-in and the settings of our own
// pre-start hook: they are written under a running kubelet, and cannot keep the next one from starting.
func (r *reading) noteInputs(files ...string) {
	for _, file := range files {
		if file != "" && !strings.Contains(path.Base(file), "kubeadm-finalize") && !slices.Contains(r.inputs, file) {
			r.inputs = append(r.inputs, file)
		}
	}
}

// newFlagsIn compares the command lines themselves, because no file's time shows a drop-in that has been deleted.
func newFlagsIn(next invocation, running *process) (sources []string) {
	planned, _ := parseFlags(next.args) // settings has reported the error
	actual, err := parseFlags(running.args)
	if err != nil {
		return nil
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(planned.values)), slices.Collect(maps.Keys(actual.values))) {
		flag := planned.values[name]
		if planned.describe(name) != actual.describe(name) && !strings.Contains(flag.Text, unitfile.Unknown) {
			sources = append(sources, cmp.Or(flag.Source, systemd.Name))
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// untried returns the next command line if the flags or the binary have changed since the kubelet started, because the
// running kubelet then does not show that the command line works. For example, a package upgrade may install a kubelet
// that no longer has one of the node's flags.
func (r *reading) untried(next invocation, running *process) invocation {
	next.program = cmp.Or(r.locate(next.program), next.program)
	replaced, err := r.root.ChangedBetween(next.program, running.StartedAt, time.Now())
	if !r.live || !kubeletName.MatchString(path.Base(next.program)) || err == nil && !replaced && newFlagsIn(next, running) == nil {
		return invocation{}
	}
	return next
}

var unknownFlagLine = regexp.MustCompile(`unknown flag: --([a-z0-9_-]+)`)

// checkFlags asks the installed kubelet whether it accepts an untried command line.
// With --version it parses all of its flags, and then exits before it does anything else.
func (k *Kubelet) checkFlags(ctx context.Context, root hostfs.Root) {
	planned, _ := parseFlags(k.untried.args) // read has reported the error
	if _, overrules := planned.values["version"]; k.untried.program == "" || overrules {
		return
	}
	output, err := machine.Of(ctx).Run(ctx, root, k.untried.program, append([]string{"--version"}, unitfile.Texts(k.untried.args)...)...)
	if unknown := unknownFlagLine.FindStringSubmatch(output); unknown != nil {
		name, _, _ := splitFlag("--" + unknown[1])
		k.Refusal = remedy.With(fmt.Errorf("%s does not support the flag --%s, which is set in %s", k.untried.program, name, planned.values[name].Source),
			"do not restart the kubelet; first remove that flag from its file, and run:  systemctl daemon-reload")
	} else if err != nil {
		k.Unchecked = cmp.Or(k.Unchecked, remedy.With(err, `to check the flags yourself, compare "systemctl cat kubelet" on the node with the output of:  `+remedy.Quote(k.untried.program)+" --help"))
	}
}

// checkSwap is for a kubelet with failSwapOn, which looks for swap only when it starts.
func (r *reading) checkSwap(configFile string) error {
	if _, running := proc.Open(r.root); !running {
		return nil
	}
	table, err := r.root.ReadFile("/proc/swaps")
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel without swap has no such file
		r.unchecked = cmp.Or(r.unchecked, remedy.With(err, remedy.RunAsRoot))
	}
	_, devices, _ := strings.Cut(strings.TrimSpace(string(table)), "\n") // the first line is the heading
	if devices == "" {
		return nil
	}
	return remedy.With(fmt.Errorf("swap is on (%s), and the kubelet's failSwapOn setting forbids swap", strings.Fields(devices)[0]),
		"do not restart the kubelet; first remove swap from /etc/fstab and turn it off:  swapoff -a\n"+
			"or allow swap: set failSwapOn: false in "+cmp.Or(configFile, "the kubelet's configuration"))
}
