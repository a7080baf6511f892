//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const launchDropIn = "/etc/systemd/system/kubelet.service.d/90-test.conf"

func reloadWith(n *lab.Node, dropIn string) {
	n.Write(launchDropIn, []byte(dropIn), 0o644)
	n.Must("systemctl", "daemon-reload")
}

// crashUntil starts a kubelet whose embedded certificate has expired, and waits for the unit to reach a state.
func crashUntil(n *lab.Node, subState string) {
	n.Embed(n.Mint(-400*lab.Day, lab.Year))
	n.Must("systemctl", "start", "kubelet")
	lab.Eventually(n.T(), 2*time.Minute, func() error {
		if got := n.Must("systemctl", "show", "--value", "-p", "SubState", "kubelet"); got != subState {
			return fmt.Errorf("the unit is %s, not %s", got, subState)
		}
		return nil
	})
}

// useWrapper hides the kubelet's flags in a script.
func useWrapper(n *lab.Node, flags string) {
	n.Write("/opt/bin/start-kubelet", []byte("#!/bin/sh\n/opt/bin/kubelet \"$@\" $KUBELET_LAB_ARGS $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS "+flags+"\n"), 0o755)
	// In a container, systemd may miss the exit of the script's child, and then waits out TimeoutStopSec.
	reloadWith(n, "[Service]\nRestartSec=1h\nTimeoutStopSec=3\nExecStart=\nExecStart=/opt/bin/start-kubelet $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n")
}

func wantRotation(n *lab.Node, result lab.Result, enabled bool, source string) {
	n.T().Helper()
	var status struct {
		NodeName string
		Rotation struct{ Enabled bool }
	}
	if result.WantOutput(source).Decode(&status); status.NodeName != n.Name || status.Rotation.Enabled != enabled {
		n.T().Fatalf("want node %s and rotation %v from %v", n.Name, enabled, result)
	}
}

// TestLaunchRestart repairs nodes whose unit is in each state that a crashing kubelet leaves it in.
func TestLaunchRestart(t *testing.T) {
	lab.Shared(t).Run(t, []lab.Case{{
		Name: "start-limit-hit",
		Damage: func(n *lab.Node) {
			// The limit leaves room for the judge's own restart.
			reloadWith(n, "[Service]\nRestartSec=0\nStartLimitInterval=1h\nStartLimitBurst=3\n")
			n.Exec("systemctl", "reset-failed", "kubelet")
			crashUntil(n, "failed")
		},
		LeaveStopped: true,
	}, {
		Name: "waiting-to-restart",
		Damage: func(n *lab.Node) {
			reloadWith(n, "[Service]\nRestartSec=1h\n")
			crashUntil(n, "auto-restart")
		},
		LeaveStopped: true,
	}})
}

// TestLaunchFromPod has a pod's view: its own mounts and host name, the node's processes, and the node at /host.
func TestLaunchFromPod(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	inPod := func(args string) lab.Result {
		return n.Exec("unshare", "--mount", "--uts", "sh", "-ec", `hostname pod; mkdir -p /host; mount --rbind / /host
			mount -t tmpfs none /run; exec kubeadm-finalize --rootfs /host `+args)
	}
	n.Write("/etc/hostname", []byte("renamed-at-next-boot\n"), 0o644)
	wantRotation(n, inPod("status --offline -o json"), true, lab.KubeletConfig)

	before := n.KubeletPID()
	n.Embed(n.Mint(-400*lab.Day, lab.Year))
	inPod("run").WantExit(0)
	if n.KubeletPID() == before {
		t.Error("the kubelet was not restarted")
	}
	n.WantSound(lab.Pointer)
}

func TestLaunchThroughWrapper(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	useWrapper(n, "--rotate-certificates=false")
	n.RestartKubelet()
	lab.Eventually(t, time.Minute, func() error { return n.Exec("pgrep", "-x", "kubelet").Err() })
	wantRotation(n, n.Finalize("status", "--offline", "-o", "json"), false, "--rotate-certificates=false in the command line of process")

	n.StopKubelet()
	useWrapper(n, "")
	crashUntil(n, "auto-restart")
	n.Finalize("run").WantExit(1).WantOutput("/opt/bin/start-kubelet", "--kubelet-config")
	n.Finalize("run", "--kubelet-config", lab.KubeletConfig).WantExit(0)
	n.WantSound(lab.Pointer)
}

func TestLaunchBeforeDaemonReload(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Write(launchDropIn, []byte("[Service]\nEnvironment=KUBELET_CONFIG_ARGS=--rotate-certificates=false\n"), 0o644)
	wantRotation(n, n.Finalize("status", "--offline", "-o", "json").WantOutput("daemon-reload"), true, lab.KubeletConfig)
	n.Must("systemctl", "daemon-reload")
	wantRotation(n, n.Finalize("status", "--offline", "-o", "json").WantOutput("the running kubelet"), false, "--rotate-certificates=false in "+launchDropIn)
}
