//go:build soak

package e2e

import (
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
	n.Finalize("status").WantExit(2).WantOutput("NextStartFails", "do not restart the kubelet", "--pod-infra-container-image, which is set in /var/lib/kubelet/kubeadm-flags.env")

	// A repair must not trade the kubelet that runs for one that cannot start.
	n.Embed(n.Mint(-lab.Day, 100*lab.Day))
	restarts := countRestarts(n)
	n.Finalize("run").WantExit(1).WantOutput("--pod-infra-container-image")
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
