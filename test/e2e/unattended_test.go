//go:build e2e

package e2e

import (
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func unattendedWorker(t *testing.T) *lab.Node {
	n := lab.Shared(t).Worker(t)
	installHealingUnits(n)
	return n
}

func TestUnattendedUnitsAreValid(t *testing.T) {
	n := unattendedWorker(t)
	installPreStartHook(n)
	if result := n.Exec("systemd-analyze", "verify", "--man=no", healingService, healingTimer, "kubelet.service"); result.Exit != 0 || result.Output() != "" {
		t.Error(result)
	}
	n.Must("systemd-analyze", "security", "--threshold=30", healingService)
}

func TestUnattendedLeavesAStoppedKubelet(t *testing.T) {
	n := unattendedWorker(t)
	n.StopKubelet()
	runUnattended(n, "0")
	n.Embed(n.Mint(-400*lab.Day, lab.Year))
	for range 2 { // the second run finds a restart owed
		runUnattended(n, "3").WantOutput("does not start it")
		n.Exec("systemctl", "is-active", "kubelet").WantOutput("inactive")
	}
	n.RestartKubelet()
	n.WantSound(lab.Pointer)
	runUnattended(n, "0")
}

func TestUnattendedOptOut(t *testing.T) {
	const optOut = "/etc/kubeadm-finalize/disabled"
	n := unattendedWorker(t)
	installPreStartHook(n)
	n.Write(optOut, nil, 0o644)
	makeOldEmbedded(n)
	toolJournal(n, "kubelet").WantOutput("because " + optOut + " exists")

	before := n.Mark()
	runUnattended(n, "0").WantOutput("because " + optOut + " exists")
	insist(t, before.Untouched())

	n.Remove(optOut)
	runUnattended(n, "0").WantOutput(pivotLine)
	n.WantSound(lab.Pointer)
}

func TestUnattendedDoesNotFight(t *testing.T) {
	n := unattendedWorker(t)
	makeOldEmbedded(n)
	theirs := n.Read(lab.KubeletConf)
	runUnattended(n, "0").WantOutput(pivotLine)

	installPreStartHook(n)
	n.Write(lab.KubeletConf, theirs, 0o600)
	reverted := n.Mark()
	restartAndHear(n)
	insist(t, reverted.Unchanged())
	reverted = n.Mark()
	runUnattended(n, "0").WantOutput("ChangeReverted")
	insist(t, reverted.Untouched())

	n.Finalize("run").WantExit(0)
	n.WantSound(lab.Pointer)
}

// The sandbox has to allow for other installers' directories and owners.
func TestUnattendedInAnotherLayout(t *testing.T) {
	n := unattendedWorker(t)
	const certDir = "/home/kubelet/pki"
	t.Cleanup(func() { n.Remove("/home/kubelet") })
	n.StopKubelet()
	n.Embed(n.Mint(-400*lab.Day, lab.Year))
	n.Shell(`mkdir -p /home/kubelet; mv ` + lab.CertDir + ` ` + certDir + `; cd ` + certDir + `
		ln -sf "$PWD/$(basename "$(readlink kubelet-client-current.pem)")" kubelet-client-current.pem
		echo KUBELET_EXTRA_ARGS=--cert-dir=` + certDir + ` >/etc/default/kubelet
		chown nobody: ` + lab.KubeletConf).WantExit(0)
	n.RestartKubelet()
	n.WaitKubeletSettled()

	runUnattended(n, "0").WantOutput("Proven")
	n.Exec("stat", "-c", "%U %a", lab.KubeletConf).WantOutput("nobody 600")
	insist(t, n.Sound(lab.Soundness{CertDir: certDir}))
}

func TestUnattendedWritesMetrics(t *testing.T) {
	const textfile = "/var/lib/node_exporter/textfile_collector/kubeadm-finalize.prom"
	n := unattendedWorker(t)
	asExporter := func(file string) lab.Result {
		return n.Exec("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "cat", file).WantExit(0)
	}
	runUnattended(n, "0")
	asExporter(textfile).WantOutput("kubeadm_finalize_last_check_timestamp_seconds")

	n.Store(n.Mint(-2*lab.Day, lab.Day))
	runUnattended(n, "1")
	asExporter(textfile).WantOutput("CertificateExpired")

	n.Write("/etc/token", []byte(lab.Token), 0o600)
	n.Write(healingOptions, []byte("KUBEADM_FINALIZE_METRICS_FILE='/srv/my metrics/k.prom'\nKUBEADM_FINALIZE_RUN_ARGS=--token-file /etc/token\n"), 0o644)
	runUnattended(n, "0").WantOutput("Proven")
	asExporter("/srv/my metrics/k.prom").WantOutput("kubeadm_finalize_last_check_timestamp_seconds")
	n.WantSound(lab.Pointer)
}
