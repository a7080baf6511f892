//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// The newest upgrade whose programs need not be built from source.
const upgradeFrom, upgradeTo = "1.33.4", "1.34.3"

// From 1.35, kubeadm's preflight fails on a machine with cgroup v1.
const ignoreCgroups = "--ignore-preflight-errors=SystemVerification"

func TestUpgrade(t *testing.T) {
	for _, step := range []struct{ from, to string }{{upgradeFrom, upgradeTo}, {"1.36.3", "1.37.2"}} {
		t.Run(step.from, func(t *testing.T) { upgradeCluster(t, step.from, step.to) })
	}
}

func upgradeCluster(t *testing.T, from, version string) {
	c := lab.Private(t, lab.Options{Version: from})
	cp := c.ControlPlane(t)
	// The workers join first, as the old kubeadm cannot join an upgraded cluster.
	hidden, byFlag, inConfig := c.Worker(t), c.Worker(t), c.Worker(t)
	wantLoopback(cp, 3*lab.Year)
	// kubeadm upgrades a control plane that we have renewed like any other.
	cp.Finalize("install").WantExit(0)
	makeDue(cp)
	renewal := runUnattended(cp, "0").WantOutput("Proven: kube-apiserver", "Released the Lease").Output()
	if restarted, reloads := strings.Contains(renewal, "Restarting kube-apiserver"), from >= "1.34"; restarted == reloads {
		t.Errorf("the API server must be restarted before 1.34, and only then:\n%s", renewal)
	}
	cp.Finalize("uninstall").WantExit(0)
	// In a cluster's first five minutes, the signer's certificate would expire before kubeadm's.
	cp.Store(cp.Mint(-lab.Day, lab.Year))
	makeOldEmbedded(cp)
	if log := upgradeWithHook(cp, version, lab.Pointer, "apply", "v"+version, "-y", "--patches", "/root/patches", ignoreCgroups,
		"--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration,CreateJob"); strings.Contains(log, "RotationChanged") {
		t.Error("rotation was on all along")
	}
	upgradeHiddenExpiry(t, hidden, version)
	upgradeRotationOffByFlag(t, byFlag, version)
	upgradeRotationOffInConfig(t, inConfig, version)
}

// The node is Ready on its store, while the certificate in kubelet.conf has expired.
func upgradeHiddenExpiry(t *testing.T, n *lab.Node, version string) {
	n.Embed(n.Mint(-400*lab.Day, lab.Year))
	insist(t, n.Heartbeat())
	n.Install(version, "kubeadm")
	n.Exec("kubeadm", "upgrade", "node").WantExit(1).WantOutput("Unauthorized")
	upgradeWithHook(n, version, lab.Pointer, "node", ignoreCgroups)
}

func upgradeRotationOffByFlag(t *testing.T, n *lab.Node, version string) {
	n.SetRotation(false)
	n.Write("/etc/default/kubelet", []byte("KUBELET_EXTRA_ARGS=--rotate-certificates=false\n"), 0o644)
	makeOldEmbedded(n)
	if log := upgradeWithHook(n, version, lab.Embedded, "node", ignoreCgroups); strings.Contains(log, "RotationChanged") {
		t.Error("the flag has kept rotation off")
	}
}

func upgradeRotationOffInConfig(t *testing.T, n *lab.Node, version string) {
	n.StopKubelet()
	n.SetRotation(false)
	n.Remove(lab.CertDir + "/kubelet-client*")
	makeOldEmbedded(n)
	if log := upgradeWithHook(n, version, lab.Pointer, "node", ignoreCgroups); !strings.Contains(log, "rotation was off before kubeadm regenerated config.yaml, and is now on") {
		t.Error("there is no warning that kubeadm has turned rotation on")
	}

	n.Must("kubeadm", "upgrade", "node", ignoreCgroups) // a second backup must not hide the first
	before := n.Mark()
	var outcome hookResult
	if n.Finalize("upgrade", "node", "--certificate-renewal=false", "-o", "json").WantExit(0).Decode(&outcome); !outcome.found("RotationChanged") {
		t.Error("the warning is not in the JSON")
	}
	insist(t, before.Untouched())
}

// upgradeWithHook wants a sound node with the new kubelet and a new certificate, and returns the hook's output.
func upgradeWithHook(n *lab.Node, version string, form lab.Form, args ...string) string {
	t := n.T()
	t.Helper()
	// The hook's command puts the new kubelet in place and restarts it, as a package may.
	n.Must("mv", "/opt/bin/kubelet", "/opt/bin/kubelet.old")
	n.Install(version, "kubeadm", "kubelet")
	n.Shell("cd /opt/bin; mv kubelet kubelet.new; mv kubelet.old kubelet").WantExit(0)
	install := []string{"--", "sh", "-ec", "mv /opt/bin/kubelet.new /opt/bin/kubelet; systemctl restart kubelet"}

	started := time.Now()
	result := n.Exec(slices.Concat([]string{shareHook(n.Cluster, "upgrade")}, args, install)...)
	t.Log(result)
	result.WantExit(0)

	read := n.Stored
	if form == lab.Embedded {
		read = n.Embedded
	}
	// A certificate from the CA key is backdated by an hour, and dates have whole seconds.
	if signed := read().NotBefore.Add(time.Hour + time.Second); signed.Before(started) {
		t.Errorf("the certificate dates from %v, before the upgrade", signed)
	}
	if strings.HasPrefix(n.Name, "cp") {
		waitUntilSteady(n)
	}
	n.WantSound(form)
	lab.Eventually(t, time.Minute, func() error {
		if running := n.Cluster.Kubectl("get", "node", n.Name, "-o", "jsonpath={.status.nodeInfo.kubeletVersion}"); running != "v"+version {
			return fmt.Errorf("the kubelet is %s", running)
		}
		return nil
	})
	return result.Output()
}

// waitUntilSteady waits until the node's API server has been ready for longer than a pod may take to stop. A new kubelet
// may give the static pods other IDs, as 1.37 does after 1.36. It then replaces them, while the old ones still answer.
func waitUntilSteady(cp *lab.Node) {
	cp.T().Helper()
	const steady = 35 * time.Second
	since := time.Now()
	lab.Eventually(cp.T(), 5*time.Minute, func() error {
		if err := cp.Exec("curl", "-sfkm5", "https://127.0.0.1:6443/readyz").Err(); err != nil {
			since = time.Now()
			return err
		}
		if ready := time.Since(since); ready < steady {
			return fmt.Errorf("the API server has been ready for only %s", ready.Round(time.Second))
		}
		return nil
	})
}
