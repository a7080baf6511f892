//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestFromInstallToRemoval follows docs/safe-until.md and then docs/remove.md, with the real units and no agent.
// It needs a cluster of its own, because whatever other tests have changed would rightly change the date.
func TestFromInstallToRemoval(t *testing.T) {
	c := lab.Private(t, lab.Options{})
	cp, worker := c.ControlPlane(t), c.Worker(t)
	status := func() lab.Result { return cp.Finalize("cluster", "status", asAdministrator) }
	reportOf := func(n *lab.Node) string {
		return c.Kubectl("get", "node", n.Name, "-o", `jsonpath={.metadata.annotations.kubeadm-finalize\.github\.io/timer-report}`)
	}
	status().WantOutput("It is not known until when", worker.Name, "0 of 2 nodes are protected")

	manageRecovery(c, "enable").WantExit(0)
	cp.Finalize("install").WantExit(0)
	token := protectAndEnrol(worker)
	untilTheCA := "Safe until " + c.CA().Cert.NotAfter.UTC().Format(time.DateOnly) + `, when the CA "ca" expires. 2 of 2 nodes are protected.` + "\n"
	if result := status().WantExit(0).WantOutput("2 healthy", "returns until", "ca.crt on the node cp"); !strings.HasSuffix(result.Stdout, untilTheCA) {
		t.Fatal(result)
	}

	t.Log("the timer sees the same in its sandbox, and so writes nothing")
	written := reportOf(cp)
	runUnattended(cp, "0")
	if t.Logf("FIGURE the reports have %d and %d bytes", len(written), len(reportOf(worker))); reportOf(cp) != written || len(written) >= 2048 {
		t.Errorf("the report was\n%s\nand is\n%s", written, reportOf(cp))
	}

	t.Log("nothing renews a certificate that has three days left")
	cp.Finalize("install", "--renew-control-plane=false").WantExit(0)
	soon := time.Now().Add(3 * lab.Day)
	reissueKubeconfig(cp, "super-admin.conf", soon)
	runUnattended(cp, "0")
	status().WantExit(2).WantOutput("ControlPlaneExpiring", "Safe until "+soon.UTC().Format(time.DateOnly), "super-admin.conf on the node cp", "1 of 2 nodes are protected")
	cp.Finalize("install", "--renew-control-plane").WantExit(0)
	cp.Finalize("run", "--renew-control-plane").WantExit(0)
	status().WantExit(0).WantOutput(untilTheCA)

	t.Log("uninstall ends the token, and no sync offers another")
	worker.Finalize("uninstall").WantExit(0).WantOutput("Ended the recovery token "+token.id(), "kubeadm-finalize.prom")
	if token.works() == nil {
		t.Error("the token still works")
	}
	manageRecovery(c, "sync").WantExit(0)
	if secrets := c.Kubectl("-n", "kube-system", "get", "secrets", "-o", "name", "-l", recoveryNotes+"node-uid"); secrets != "" {
		t.Errorf("these tokens are left: %s", secrets)
	}
	if result := status().WantOutput("1 of 2 nodes are protected"); strings.Contains(result.Stdout, "returns until") {
		t.Error(result)
	}

	for _, block := range runbook(t, "remove.md") {
		nodes := []*lab.Node{cp}
		if strings.Contains(block, "# On each node") {
			nodes = append(nodes, worker)
		}
		for _, n := range nodes {
			n.Exec("env", "KUBECONFIG="+adminKubeconfig, "bash", "-ec", block).WantExit(0)
		}
	}
	for _, n := range []*lab.Node{cp, worker} {
		if left := n.Shell(`find /etc /var /run/systemd -name '*kubeadm-finalize*' ! -path '/var/log/pods/*' ! -path '/var/lib/containerd/*'`).Stdout; left != "" {
			t.Errorf("left on %s:\n%s", n.Name, left)
		}
	}
	// Events and CSRs expire. The managedFields of kubeadm's own objects may name us, and kubectl does not print them.
	kinds := strings.Fields(c.Kubectl("api-resources", "--verbs=list", "-o", "name"))
	kinds = slices.DeleteFunc(kinds, func(kind string) bool {
		return strings.HasPrefix(kind, "events") || strings.HasPrefix(kind, "certificatesigning")
	})
	for line := range strings.Lines(c.Kubectl("get", strings.Join(kinds, ","), "-A", "-o", "yaml")) {
		// The agent's image is the program, which the page's last step removes.
		if !strings.Contains(line, "localhost/") && (strings.Contains(line, "kubeadm-finalize") || strings.Contains(line, "KubeletCredentialProblem")) {
			t.Errorf("left in the API: %s", line)
		}
	}
}
