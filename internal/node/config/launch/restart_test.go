package launch

import (
	"slices"
	"strings"
	"testing"
)

const debKubelet = "/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml"

// plainUnit is a node whose running kubelet has the given flags besides debKubelet's.
func plainUnit(t *testing.T, runningFlags string, changes files) Kubelet {
	t.Helper()
	all := files{
		unitFile: "[Service]\nEnvironmentFile=-" + defaultsFile + "\nExecStart=" + debKubelet + " $KUBELET_EXTRA_ARGS\n", kubeadmConfig: rotationOn,
		"/usr/bin/kubelet": "binary", "/proc/7/cmdline": debKubelet + " " + runningFlags,
	}
	for path, content := range changes {
		all[path] = content
	}
	return mustRead(t, layout(t, "", all))
}

func TestInputs(t *testing.T) {
	const flags = "--config-dir=/etc/kubelet.d --image-credential-provider-config=/etc/providers.yaml"
	got := plainUnit(t, flags, files{
		defaultsFile: extraArgs(flags), override: "[Service]\n", "/etc/kubelet.d/10.conf": header, "/etc/default/kubeadm-finalize": "",
		"/etc/systemd/system/kubelet.service.d/20-kubeadm-finalize.conf": "[Service]\nEnvironmentFile=/etc/default/kubeadm-finalize\n",
	})
	want := []string{defaultsFile, "/etc/kubelet.d", "/etc/kubelet.d/10.conf", "/etc/providers.yaml", override, "/usr/bin/kubelet", unitFile, kubeadmConfig}
	if !slices.Equal(slices.Sorted(slices.Values(got.Inputs)), want) || got.NewFlagsIn != nil {
		t.Errorf("got the inputs %q, and new flags in %q", got.Inputs, got.NewFlagsIn)
	}
}

func TestNewFlags(t *testing.T) {
	for name, test := range map[string]struct{ running, next, want string }{
		"added":   {"", "--node-labels=a=b", defaultsFile},
		"changed": {"--node-labels=a=c", "--node-labels=a=b", defaultsFile},
		"removed": {"--node-labels=a=b", "", "kubelet.service"},
		"same":    {"--node-labels a=b", "--node-labels=a=b", ""},
	} {
		if got := plainUnit(t, test.running, files{defaultsFile: extraArgs(test.next)}).NewFlagsIn; strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestSwap(t *testing.T) {
	const off = "Filename\tType\tSize\tUsed\tPriority\n"
	const on = off + "/swap.img\tfile\t1048572\t0\t-2\n"
	for name, test := range map[string]struct {
		swaps, config, flags string
		refused              bool
	}{
		"off":                       {swaps: off},
		"on":                        {swaps: on, refused: true},
		"allowed by the file":       {swaps: on, config: "failSwapOn: false\n"},
		"allowed by the flag":       {swaps: on, config: "failSwapOn: true\n", flags: "--fail-swap-on=false"},
		"forbidden by the flag":     {swaps: on, config: "failSwapOn: false\n", flags: "--fail-swap-on", refused: true},
		"a kernel that has no swap": {swaps: removed},
	} {
		t.Run(name, func(t *testing.T) {
			got := plainUnit(t, test.flags, files{"/proc/swaps": test.swaps, kubeadmConfig: rotationOn + test.config, defaultsFile: extraArgs(test.flags)})
			if test.refused {
				wantRefusal(t, got.Refusal, "/swap.img", "swapoff -a")
			} else {
				must(t, got.Refusal)
			}
		})
	}
}
