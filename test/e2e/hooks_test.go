//go:build e2e || soak

package e2e

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	healingService = "kubeadm-finalize.service"
	healingTimer   = "kubeadm-finalize.timer"
	healingOptions = "/etc/default/kubeadm-finalize"
	unitFolder     = "/etc/systemd/system/"
	pivotLine      = `[kubelet-finalize] Updating "/etc/kubernetes/kubelet.conf" to point to a rotatable kubelet client certificate and key`
)

// hookResult is the part of "-o json" that scripts around the hooks read.
type hookResult struct {
	Changed, Restarted, Verified bool
	Findings                     []struct{ Code, Message string }
}

func (r hookResult) found(code string) bool {
	return slices.ContainsFunc(r.Findings, func(f struct{ Code, Message string }) bool { return f.Code == code })
}

func shippedFile(t testing.TB, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(lab.Repository(file))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// shareHook returns where nodes find a file of scripts/hooks.
func shareHook(c *lab.Cluster, name string) string {
	return c.Share(lab.Repository("scripts/hooks/"+name), path.Base(name))
}

// installHealingUnits enables nothing.
func installHealingUnits(n *lab.Node) {
	for _, unit := range []string{healingService, healingTimer} {
		n.Write(unitFolder+unit, shippedFile(n.T(), "manifests/systemd/"+unit), 0o644)
	}
	n.Must("systemctl", "daemon-reload")
}

func installPreStartHook(n *lab.Node) {
	const dropIn = "20-kubeadm-finalize.conf"
	n.Write(unitFolder+"kubelet.service.d/"+dropIn, shippedFile(n.T(), "manifests/systemd/"+dropIn), 0o644)
	n.Must("systemctl", "daemon-reload")
}

// toolJournal is what the tool has logged from a unit since the node booted.
func toolJournal(n *lab.Node, unit string) lab.Result {
	return n.Shell(`journalctl --sync; journalctl -b -o cat -u ` + unit + ` | grep -vE '^[IWE][0-9]{4} '`)
}

// makeOldEmbedded gives a running node the kubelet.conf that kubeadm wrote before 1.17.
func makeOldEmbedded(n *lab.Node) {
	n.Embed(n.Mint(-100*lab.Day, lab.Year))
	restartAndHear(n)
}

func restartAndHear(n *lab.Node) {
	n.T().Helper()
	n.RestartKubelet()
	insist(n.T(), n.Heartbeat())
}

func insist(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runUnattended runs the hardened service once, wants this exit code of it, and returns its log.
func runUnattended(n *lab.Node, code string) lab.Result {
	n.T().Helper()
	n.Exec("systemctl", "start", healingService)
	log := toolJournal(n, healingService)
	if got := n.Must("systemctl", "show", "--value", "-p", "ExecMainStatus", healingService); got != code {
		n.T().Fatalf("the service exited with %s, want %s: %v", got, code, log)
	}
	return log
}

// signalAt runs the tool, and sends it a signal as soon as it has printed the text.
func signalAt(n *lab.Node, text, signal string, args ...string) lab.Result {
	n.T().Helper()
	result := n.Exec("bash", "-c", fmt.Sprintf(`exec 3< <(exec kubeadm-finalize %s 2>&1); pid=$!
		while read -r line <&3; do echo "$line"; [[ $line != *%q* ]] || kill -%s $pid; done
		wait $pid`, strings.Join(args, " "), text, signal))
	n.T().Log(result)
	return result
}
