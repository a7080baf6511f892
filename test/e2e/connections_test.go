//go:build e2e

package e2e

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestConnectionsUnderTheTimer shows that the unit's sandbox allows every check, and the update of root's kubeconfig.
func TestConnectionsUnderTheTimer(t *testing.T) {
	const rootsCopy = "/root/.kube/config"
	cluster := lab.Shared(t)
	cp := cluster.ControlPlane(t)
	config := cluster.Kubectl("-n", "kube-system", "get", "configmap", "kubeadm-config", "-o", "jsonpath={.data}")
	t.Cleanup(func() {
		cluster.Kubectl("-n", "kube-system", "patch", "configmap", "kubeadm-config", "-p", `{"data":`+config+`}`)
		cp.Must("rm", "-rf", "/root/.kube")
	})
	cp.Finalize("install").WantExit(0)
	t.Cleanup(func() { cp.Finalize("uninstall") })
	cp.Must("systemctl", "stop", healingTimer)
	wantHealthy(cp)

	before := cp.Read(clusterPKI + "apiserver.crt")
	cp.Finalize("certs", "add-san", "api.lab.test", "192.0.2.7").WantExit(0).WantOutput("Proven: this node's API server serves")
	cluster.Kubectl("--tls-server-name=192.0.2.7", "get", "--raw", "/version")

	// This is what another control-plane node finds.
	cp.Write(clusterPKI+"apiserver.crt", before, 0o644)
	reissueKubeconfig(cp, "admin.conf", time.Now().Add(20*lab.Day))
	cp.Write(rootsCopy, cp.Read(adminKubeconfig), 0o600)
	journal := runUnattended(cp, "0").WantOutput("the name api.lab.test", rootsCopy).Output()
	cluster.Kubectl("--tls-server-name=api.lab.test", "get", "--raw", "/version")
	if !bytes.Equal(cp.Read(rootsCopy), cp.Read(adminKubeconfig)) {
		t.Error("root's kubeconfig has not followed admin.conf")
	}
	for line := range strings.Lines(journal) {
		if strings.Contains(line, "NotChecked") {
			t.Errorf("under the timer: %s", line)
		}
	}

	cp.Write(clusterPKI+"sa.pub", testplane.PublicKey(testpki.NewCA(testpki.Spec{}).Pair), 0o600)
	runUnattended(cp, "1").WantOutput("ConnectionBroken", "sa.pub does not contain")
	cp.Finalize("uninstall").WantExit(0)
	if failed := cp.Must("systemctl", "list-units", "--failed"); strings.Contains(failed, healingService) {
		t.Errorf("after uninstall: %s", failed)
	}
}
