package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
)

const (
	installed = "/usr/bin/kubelet"
	flagsFile = "/var/lib/kubelet/kubeadm-flags.env"
)

// askedKubelet stands in for the installed kubelet.
type askedKubelet struct {
	machine.Machine
	output string
	err    error
	got    []string
}

func (k *askedKubelet) Run(_ context.Context, _ hostfs.Root, program string, args ...string) (string, error) {
	k.got = append([]string{program}, args...)
	return k.output, k.err
}

func TestTheKubeletIsAskedAboutUntriedFlags(t *testing.T) {
	const refusal = `E1231 10:00:00.000000 7 run.go:72] "command failed" err="failed to parse kubelet flag: unknown flag: --pod-infra-container-image"`
	exit := errors.New("exit status 1")
	for name, c := range map[string]struct {
		flag                       string
		kubelet                    askedKubelet
		wantRefusal, wantUnchecked string
	}{
		"kept":              {flag: "--node-ip=::", kubelet: askedKubelet{output: "Kubernetes v1.34.3"}},
		"dropped":           {flag: "--pod-infra-container-image=pause", kubelet: askedKubelet{output: refusal, err: exit}, wantRefusal: "--pod-infra-container-image, which is set in " + flagsFile},
		"the kubelet fails": {flag: "--node-ip=::", kubelet: askedKubelet{output: "a secret", err: exit}, wantUnchecked: "exit status 1"},
	} {
		t.Run(name, func(t *testing.T) {
			kubelet := Kubelet{untried: invocation{program: installed, args: words([]string{c.flag}, flagsFile)}}
			kubelet.checkFlags(machine.With(t.Context(), &c.kubelet), hostfs.Root{})
			if want := []string{installed, "--version", c.flag}; !slices.Equal(c.kubelet.got, want) {
				t.Errorf("ran %q, want %q", c.kubelet.got, want)
			}
			for want, got := range map[*string]error{&c.wantRefusal: kubelet.Refusal, &c.wantUnchecked: kubelet.Unchecked} {
				if (got == nil) != (*want == "") || got != nil && (!strings.Contains(got.Error(), *want) || strings.Contains(got.Error(), "secret")) {
					t.Errorf("got %v, want %q", got, *want)
				}
			}
		})
	}
}

// With --version=false, the question would start a second kubelet.
func TestTheKubeletIsNotAskedIfItWouldRun(t *testing.T) {
	var asked askedKubelet
	kubelet := Kubelet{untried: invocation{program: installed, args: words([]string{"--version=false"}, flagsFile)}}
	if kubelet.checkFlags(machine.With(t.Context(), &asked), hostfs.Root{}); asked.got != nil {
		t.Errorf("ran %q", asked.got)
	}
}

func TestOnlyAChangeMakesACommandLineUntried(t *testing.T) {
	pod := inPod(layout(t, "deb", files{installed: "\x7fELF"}))
	next := invocation{program: installed, args: words([]string{"--node-ip=::"}, flagsFile)}
	for name, c := range map[string]struct {
		running process
		want    string
	}{
		"nothing has changed": {process{Process: proc.Process{StartedAt: time.Now().Add(time.Second)}, invocation: next}, ""},
		"a new binary":        {process{Process: proc.Process{StartedAt: time.Now().Add(-time.Hour)}, invocation: next}, installed},
		"a new flag":          {process{Process: proc.Process{StartedAt: time.Now().Add(time.Second)}}, installed},
	} {
		if got := pod.untried(next, &c.running).program; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// inPod reads a root as that of a running node, of which only some directories are mounted.
func inPod(root hostfs.Root) *reading {
	return &reading{root: root, live: true}
}

func TestAnEnvironmentFileThatIsNotMounted(t *testing.T) {
	root := layout(t, "deb", files{override: "[Service]\nEnvironmentFile=-/etc/site/kubelet\n"})
	pod := inPod(root)
	_, err := pod.fromUnit(nil)
	must(t, err)
	wantRefusal(t, pod.unchecked, "/etc/site/kubelet", "mount that directory")

	must(t, os.Mkdir(filepath.Join(root.Dir(), "etc/site"), 0o755))
	pod = inPod(root)
	_, err = pod.fromUnit(nil)
	must(t, err)
	must(t, pod.unchecked)
}
