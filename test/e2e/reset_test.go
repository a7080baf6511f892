//go:build soak

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// storedKeys names the files of ours that hold a key. The keys in JSON files and kubeconfigs are in base64.
func storedKeys(n *lab.Node) string {
	return n.Shell(`find /etc /var/lib -xdev -path '*kubeadm-finalize*' -type f -exec grep -lE '"edits"|"key"|client-key-data' {} +; true`).Stdout
}

func TestKubeadmResetRemovesEveryCopyOfAKey(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	cp, atstep := cluster.ControlPlane(t), cluster.Program("atstep")
	pods := cluster.Kubectl("get", "pods", "-A", "-o", "name")

	reissueKubeconfig(cp, "admin.conf", time.Now().Add(20*lab.Day))
	cp.Finalize("run", "--renew-control-plane").WantExit(0)
	cp.Shell(`jq -r '.content.edits[] | select(.path == "/etc/kubernetes/admin.conf") | .before.data' ` +
		ownStateDir + `/backups/000001.json | base64 -d`).WantExit(0).WantOutput("client-key-data")
	cp.Finalize("rollback").WantExit(0)
	cp.Finalize("certs", "request").WantExit(0)
	wantKubeletStarts(cp)
	if now := cluster.Kubectl("get", "pods", "-A", "-o", "name"); now != pods {
		t.Errorf("with a backup among its manifests, the kubelet runs\n%s\nand not\n%s", now, pods)
	}

	t.Log("a renewal is killed while the new admin.conf waits in a temporary file")
	for step := 1; !strings.Contains(storedKeys(cp), ".admin.conf."); step++ {
		cp.Exec(atstep, strconv.Itoa(step), "kill -KILL $PID", lab.Binary, "run", "--renew-control-plane").WantExit(128 + 9)
	}
	t.Logf("before the reset, keys are in:\n%s", storedKeys(cp))
	cp.Must("kubeadm", "reset", "--force")
	if left := storedKeys(cp); left != "" {
		t.Errorf("these are left:\n%s", left)
	}
}

func TestTheRepairingAgentUndoesAChangeFromItsPod(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	f := newAgentFleet(t, cluster, 1)
	worker := f.workers[0]
	worker.StopKubelet()
	worker.Embed(worker.Mint(-300*lab.Day, lab.Year)) // due, so that the restart is not postponed
	addDropIn(worker, "ExecStartPre=/bin/grep -q client-certificate-data "+lab.KubeletConf)
	wantKubeletStarts(worker)
	before := worker.Mark()

	cluster.Kubectl("apply", "-k", f.manifests+"/repair")
	lab.Eventually(t, 5*time.Minute, func() error {
		return worker.Shell(`grep -q "the previous files were restored" /var/log/pods/kubeadm-finalize_*/agent/*.log`).Err()
	})
	failOn(t, before.Unchanged())
	worker.Must("jq", "-e", ".content.rolledBack", ownStateDir+"/backups/000001.json")
}
