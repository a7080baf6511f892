//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// An image has the units before it joins a cluster. They must take no part in the join.
func TestInstallBeforeJoin(t *testing.T) {
	n := lab.Shared(t).EmptyNode(t, "image")
	n.Finalize("install").WantExit(0)
	runUnattended(n, "0").WantOutput("has not finished joining")
	n.Exec("systemctl", "is-failed", healingService).WantExit(1)

	n.Join()
	if requests := n.CSRs(); len(requests) != 1 {
		t.Errorf("the join has made %d CSRs: %v", len(requests), requests)
	}
	hook := n.Must("journalctl", "-b", "-o", "cat", "_SYSTEMD_UNIT=kubelet.service", "SYSLOG_IDENTIFIER=env")
	for line := range strings.Lines(hook) {
		if !strings.Contains(line, "has not finished joining") {
			t.Errorf("the hook has logged: %s", line)
		}
	}
	if !strings.Contains(hook, "has not finished joining") {
		t.Error("the hook has not run")
	}
	n.Shell(`! find /etc /var/lib -path '*kubeadm-finalize*' -type f -name '*.json' ! -name installed.json | grep .`).WantExit(0)

	first := n.Stored().SerialNumber
	n.Finalize("certs", "renew").WantExit(0)
	if n.Stored().SerialNumber.Cmp(first) == 0 {
		t.Error("certs renew has renewed nothing")
	}
}
