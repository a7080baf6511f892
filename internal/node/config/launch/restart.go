package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// A running kubelet shows only that its old inputs worked. This file finds what a restart would meet.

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
		"do not restart the kubelet; first turn swap off, here and in /etc/fstab:  swapoff -a\n"+
			"or allow swap: set failSwapOn: false in "+cmp.Or(configFile, "the kubelet's configuration"))
}
