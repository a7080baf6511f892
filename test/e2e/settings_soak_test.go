//go:build soak

package e2e

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const timerMetrics = "/var/lib/node_exporter/textfile_collector/kubeadm-finalize.prom"

func workerWithUnits(t *testing.T) *lab.Node {
	n := lab.Shared(t).Worker(t)
	n.Must(lab.Binary, "install")
	return n
}

// startService runs the timer's service once. systemd would refuse so many starts in a row without the reset.
func startService(n *lab.Node) lab.Result {
	n.Must("systemctl", "reset-failed")
	return n.Exec("systemctl", "start", healingService)
}

func TestSettingsNeverKeepTheKubeletFromStarting(t *testing.T) {
	n := workerWithUnits(t)
	for name, settings := range map[string]string{
		"a NUL byte":       "KUBEADM_FINALIZE_ARGS=--offline\x00\n",
		"a Latin-1 value":  "KUBEADM_FINALIZE_ARGS=--config=/j\xfcrgen\n",
		"export":           "export KUBEADM_FINALIZE_ARGS=--offline\n",
		"an open quote":    "KUBEADM_FINALIZE_ARGS=\"--config '/a\nKUBEADM_FINALIZE_RUN_ARGS=--dry-run\n",
		"a bad flag":       "KUBEADM_FINALIZE_ARGS=--renew-before=60days\n",
		"no assignment":    "--dry-run\n",
		"a line of binary": "\x7fELF\x02\x01\xff=\xfe\n",
	} {
		t.Log("with", name)
		n.Write(healingOptions, []byte(settings), 0o644)
		restartAndHear(n)
		startService(n).WantExit(1)
		n.Finalize("status").WantOutput("no: ", healingOptions+", line 1")
		n.Exec("cat", timerMetrics).WantOutput(`kubeadm_finalize_protected{node="` + n.Name + `"} 0`)
		n.Remove(timerMetrics)
	}
	toolJournal(n, "kubelet").WantOutput("error: " + healingOptions + ", line 1")

	n.Remove(healingOptions)
	n.Must("mkdir", healingOptions)
	restartAndHear(n)
	startService(n).WantExit(1)
	n.Remove(healingOptions)
}

func TestSettingsCountInEveryEncoding(t *testing.T) {
	const settings = "KUBEADM_FINALIZE_RUN_ARGS=--dry-run\r\n\r\n# in C:\\\r\nKUBEADM_FINALIZE_METRICS_FILE='/srv/my metrics/k.prom'\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(settings)
	insist(t, err)
	n := workerWithUnits(t)
	n.Embed(n.Mint(-100*lab.Day, lab.Year))
	for _, saved := range []string{settings, "\ufeff" + settings, utf16, strings.ReplaceAll(settings, "\r", "")} {
		n.Write(healingOptions, []byte(saved), 0o644)
		before := n.Mark()
		startService(n).WantExit(0)
		insist(t, before.Untouched())
		n.Exec("cat", "/srv/my metrics/k.prom").WantExit(0).WantOutput(`kubeadm_finalize_protected{node="` + n.Name + `"} 0`)
		n.Remove("/srv/my metrics")
	}
}

func TestProtectionFollowsTheTimer(t *testing.T) {
	n := workerWithUnits(t)
	wantProtected := func() {
		t.Helper()
		startService(n).WantExit(0)
		n.Exec("cat", timerMetrics).WantOutput(`kubeadm_finalize_protected{node="` + n.Name + `"} 1`)
		n.Finalize("install").WantExit(0).WantOutput("Protected: yes")
	}
	wantProtected()

	// Only a run can show that this setting is wrong.
	n.Write(healingOptions, []byte("KUBEADM_FINALIZE_RUN_ARGS=--kubelet-config=/missing.yaml\n"), 0o644)
	startService(n).WantExit(1)
	n.Exec("cat", timerMetrics).WantOutput(`kubeadm_finalize_protected{node="` + n.Name + `"} 0`)
	n.Finalize("install").WantExit(3).WantOutput("last run failed")

	n.Write(healingOptions, []byte("KUBEADM_FINALIZE_METRICS_FILE=/usr/k.prom\n"), 0o644)
	startService(n).WantExit(1)
	toolJournal(n, healingService).WantOutput("cannot write the metrics")
	n.Finalize("status").WantOutput("last run failed")
	n.Write(healingOptions, []byte("KUBEADM_FINALIZE_METRICS_FILE=\n"), 0o644)
	startService(n).WantExit(0)
	n.Remove(healingOptions)

	// A drop-in counts from when it is written until its removal has been loaded.
	const dropIn = unitFolder + healingService + ".d/local.conf"
	n.Write(dropIn, []byte("[Service]\nEnvironment=KUBEADM_FINALIZE_RUN_ARGS=--dry-run\n"), 0o644)
	n.Finalize("status").WantOutput(dropIn + ": with --dry-run")
	n.Must("systemctl", "daemon-reload")
	n.Remove(dropIn)
	n.Finalize("status").WantOutput("with --dry-run")
	n.Must("systemctl", "daemon-reload")
	wantProtected()
}

// The grace period for a worker without a token rests on the API server's record of when a label was set.
func TestAWorkerThatWasJustSelectedIsNoAlarm(t *testing.T) {
	c := lab.Shared(t)
	n, cp := c.Worker(t), c.Node("cp")
	t.Cleanup(func() { manageRecovery(c, "disable") })
	manageRecovery(c, "enable", "-l", "pool=seasonal").WantExit(0)
	c.Kubectl("label", "node", n.Name, "pool=seasonal")
	t.Cleanup(func() { c.Kubectl("label", "node", n.Name, "pool-") })
	c.TryKubectl("get", "node", n.Name, "-o", `jsonpath={.metadata.managedFields[?(@.manager=="kubectl-label")]}`).WantOutput(`"f:pool"`, `"time"`)
	cp.Finalize("cluster", "status", n.Name, asAdministrator).WantExit(0).WantOutput("info RecoveryTokenMissing")

	cp.Finalize("run", "--unattended").WantExit(0)
	protectAndEnrol(n)
	if status := cp.Finalize("cluster", "status", n.Name, asAdministrator).WantExit(0); strings.Contains(status.Stdout, "RecoveryTokenMissing") {
		t.Error(status)
	}
}
