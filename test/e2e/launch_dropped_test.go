//go:build soak

package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const extraArgsFile = "/etc/default/kubelet"

// The package is upgraded under a running kubelet, whose flags kubeadm 1.34 has written.
func TestDroppedFlagsAfterAPackageUpgrade(t *testing.T) {
	n := lab.Private(t, lab.Options{Version: "1.34.3"}).Worker(t)
	n.Write(extraArgsFile, []byte("KUBELET_EXTRA_ARGS=--containerd=/run/containerd/containerd.sock\n"), 0o644)
	n.RestartKubelet()
	lab.Eventually(t, time.Minute, n.Heartbeat)
	startsOK := `kubeadm_finalize_next_start_ok{node="` + n.Name + `"} `
	n.Finalize("status", "-o", "prometheus").WantOutput(startsOK + "1")

	n.Install("1.37.2", "kubelet")
	n.Finalize("status", "-o", "prometheus").WantOutput(startsOK + "0")
	n.Finalize("status").WantExit(2).WantOutput("NextStartFails", "do not restart the kubelet",
		"--containerd (in "+extraArgsFile+")", "--pod-infra-container-image (in /var/lib/kubelet/kubeadm-flags.env)")

	// A repair must not trade the kubelet that runs for one that cannot start.
	n.Embed(n.Mint(-lab.Day, 100*lab.Day))
	restarts := countRestarts(n)
	n.Finalize("run").WantExit(3).WantOutput("--pod-infra-container-image")
	restarts.want(0)

	n.RestartKubelet()
	lab.Eventually(t, time.Minute, func() error { return n.Exec("journalctl", "-u", "kubelet", "--grep", "unknown flag").Err() })

	n.Remove(extraArgsFile)
	n.Shell(`sed -i 's/--pod-infra-container-image=[^ "]*//' /var/lib/kubelet/kubeadm-flags.env
		echo 'failCgroupV1: false' >>` + lab.KubeletConfig).WantExit(0)
	n.Finalize("run").WantExit(0)
	n.WantSound(lab.Pointer)
	n.Finalize("status", "-o", "prometheus").WantOutput(startsOK + "1")
}

// TestDroppedFlagsMatchKubelet gives each kubelet every flag that any of them documents.
func TestDroppedFlagsMatchKubelet(t *testing.T) {
	versions := []string{"1.17.5", "1.24.3", "1.34.3", "1.36.3", "1.37.2"}
	n := lab.Shared(t).Worker(t)
	n.StopKubelet()
	namesIn := func(pattern, text string) map[string]bool {
		names := map[string]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names[match[1]] = true
		}
		return names
	}
	documented := map[string]map[string]bool{}
	all := map[string]bool{}
	for _, version := range versions {
		n.Install(version, "kubelet")
		documented[version] = namesIn(`(?m)^ +(?:-., )?--([a-z0-9-]+) `, n.Exec("kubelet", "--help").Output())
		maps.Copy(all, documented[version])
	}
	// These would take the node's configuration away.
	for _, name := range []string{"config", "config-dir", "kubeconfig", "bootstrap-kubeconfig", "experimental-bootstrap-kubeconfig", "cert-dir", "hostname-override"} {
		delete(all, name)
	}
	flags := slices.Sorted(maps.Keys(all))
	n.Write(extraArgsFile, []byte("KUBELET_EXTRA_ARGS=--"+strings.Join(flags, "=true --")+"=true\n"), 0o644)

	var previous map[string]bool
	for _, version := range versions {
		n.Install(version, "kubelet")
		undocumented := slices.DeleteFunc(slices.Clone(flags), func(name string) bool { return documented[version][name] })
		refused := namesIn(`unknown flag: --([a-z0-9-]+)`,
			n.Shell("for flag in "+strings.Join(undocumented, " ")+"; do kubelet --$flag=true --version 2>&1 || true; done").Stdout)
		reported := namesIn(`--([a-z0-9-]+) \(in `, n.Exec(lab.Binary, "status", "--offline", "-o", "json").Stdout)
		var missed []string
		for _, name := range flags {
			switch {
			case reported[name] && !refused[name]:
				t.Errorf("kubelet %s takes --%s, but it was reported", version, name)
			case refused[name] && !reported[name] && version > "1.35" && !previous[name]:
				t.Errorf("kubelet %s has dropped --%s, and it was not reported", version, name)
			case refused[name] && !reported[name]:
				missed = append(missed, name)
			}
		}
		if len(reported) == 0 {
			t.Errorf("nothing was reported for kubelet %s", version)
		}
		t.Logf("kubelet %s refuses %d of %d flags; %d were reported, and not %q", version, len(refused), len(flags), len(reported), missed)
		previous = refused
	}
}
