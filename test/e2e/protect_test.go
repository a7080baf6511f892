//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestInstallProtectsAControlPlane(t *testing.T) {
	cluster := lab.Shared(t)
	cp := cluster.ControlPlane(t)
	const bare = "/share/kubeadm-finalize"
	cp.Remove(lab.Binary)
	kubelet, untouched := cp.KubeletPID(), cp.Snapshot("/etc/systemd", "/opt/bin")
	cp.Exec(bare, "install").WantExit(0).WantOutput(`Wrote "`+lab.Binary+`"`, "Protected: yes")
	t.Cleanup(func() { cp.Exec(bare, "uninstall") })
	cp.Must("systemctl", "is-active", healingTimer)
	cp.Must("systemctl", "is-enabled", healingTimer)
	cp.Finalize("install").WantExit(0).WantOutput("Nothing to do")
	cp.Finalize("status").WantOutput("yes, by the timer")

	makeDue(cp)
	before := staticPods(cp)
	runUnattended(cp, "0").WantOutput("acquired the Lease", "Proven: etcd", "Proven: kube-apiserver", "Released the Lease")
	wantRestarted(cp, before, "kube-controller", "kube-scheduler")
	wantRenewed(cp)
	if holder := turnHolder(cluster); holder != "" || cp.KubeletPID() != kubelet {
		t.Errorf("the turn is %q's, and the kubelet was process %s and is %s", holder, kubelet, cp.KubeletPID())
	}

	cp.Must("systemctl", "stop", healingTimer)
	cp.Finalize("status").WantOutput("no: the timer is not running")
	cp.Finalize("install").WantExit(0).WantOutput("Started")
	cp.Finalize("uninstall").WantExit(0)
	cp.Exec("systemctl", "is-active", healingTimer).WantOutput("inactive")
	if left := untouched.Changes(cp.Snapshot("/etc/systemd", "/opt/bin")); len(left) > 1 || strings.Contains(cp.Must("systemctl", "show", "-p", "ExecStartPre", "kubelet"), "finalize") {
		t.Errorf("more than the directory timers.target.wants is left: %v, or the hook is still loaded", left)
	}
}

// An old systemd passes over a group of system calls that it does not know. So does this one.
func TestTheServiceStartsWhereItsGroupsAreUnknown(t *testing.T) {
	n := unattendedWorker(t)
	makeOldEmbedded(n)
	shipped := n.Read(unitFolder + healingService)
	withUnit := func(unit []byte) {
		n.Write(unitFolder+healingService, unit, 0o644)
		n.Must("systemctl", "daemon-reload")
	}

	// The control: a list of what is allowed, with one group that 237 knows and one that it does not.
	withUnit(append(shipped, "SystemCallFilter=\nSystemCallFilter=@unknown-system-service @chown\n"...))
	n.Exec("systemctl", "start", healingService).WantExit(1)

	withUnit(regexp.MustCompile(`([ ~])@([a-z])`).ReplaceAll(shipped, []byte("$1@unknown-$2")))
	runUnattended(n, "0").WantOutput(pivotLine)
	n.WantSound(lab.Pointer)
}

func TestTheAgentRepairsAWorker(t *testing.T) {
	cluster := lab.Shared(t)
	f := newAgentFleet(t, cluster, 1)
	worker := f.workers[0]
	makeOldEmbedded(worker)
	cluster.Kubectl("apply", "-k", f.manifests+"/repair")
	t.Cleanup(func() {
		cluster.Kubectl("delete", "-k", f.manifests+"/repair", "--timeout=2m")
	})
	lab.Eventually(t, 3*time.Minute, func() error {
		return worker.Shell(`grep -q "Ended: the node is repaired" /var/log/pods/kubeadm-finalize_*/agent/*.log`).Err()
	})
	f.waitFor(map[string]string{worker.Name: "healthy"})
	worker.WantSound(lab.Pointer)
}
