//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// realConnections makes each connection with other programs than the product. It prints the ones that fail.
const realConnections = `cd /etc/kubernetes
flag() { sed -n "s/^ *- --$2=//p" manifests/$1.yaml; }
try() { name=$1; shift; "$@" >/dev/null 2>&1 || echo "$name"; }
k() { kubectl --request-timeout=5s "$@"; }
get() { curl --http1.1 -sfm 5 --cacert "$1" --cert "pki/$2.crt" --key "pki/$2.key" "${@:3}"; }
root() { k --kubeconfig /root/judge.conf "$@"; }
as_pod() { k -s https://10.96.0.1 --certificate-authority "$(flag kube-controller-manager root-ca-file)" --token "$(root create token default)" "$@" auth whoami; }
try ready root get --raw /readyz
try admin.conf k --kubeconfig admin.conf get secrets -A
try super-admin.conf k --kubeconfig super-admin.conf get secrets -A
try controller-manager.conf k --kubeconfig controller-manager.conf -n kube-system get lease kube-controller-manager
try scheduler.conf k --kubeconfig scheduler.conf -n kube-system get lease kube-scheduler
for name in 10.96.0.1 kubernetes.default.svc kubernetes.default.svc.cluster.local; do try "pod:$name" as_pod --tls-server-name $name; done
try kubelet root get --raw /api/v1/nodes/cp/proxy/pods
try health get pki/etcd/ca.crt etcd/healthcheck-client https://10.77.0.10:2379/version
try peer get "$(flag etcd peer-trusted-ca-file)" etcd/peer https://10.77.0.10:2380/version
try proxy get pki/ca.crt front-proxy-client -H 'X-Remote-User: judge' https://10.77.0.10:6443/apis
`

// TestConnectionsAgreeWithTheRealProcesses boots a real control plane from a sample of the property test's cases. The
// model that the property test relies on, the real processes and "status" must all agree.
func TestConnectionsAgreeWithTheRealProcesses(t *testing.T) {
	cp := lab.Private(t, lab.Options{}).ControlPlane(t)
	model := testplane.Cluster{Address: cp.Address(), ServiceIP: "10.96.0.1"}
	cp.Write("/root/judge.conf", cp.Read("/etc/kubernetes/super-admin.conf"), 0o600)
	failing := func() []string { return strings.Fields(cp.Exec("bash", "-c", realConnections).WantExit(0).Stdout) }
	allWork := func() error {
		if broken := failing(); len(broken) > 0 {
			return fmt.Errorf("these fail: %q", broken)
		}
		return nil
	}
	lab.Eventually(t, 2*time.Minute, allWork)

	undo := map[string][]byte{}
	for seed := range uint64(2 * len(testplane.Kinds)) {
		damage := testplane.Draw(rand.New(rand.NewPCG(seed, 1)), testplane.Kinds[int(seed)%len(testplane.Kinds)])
		overAReboot(func(cp *lab.Node) {
			for path, content := range undo {
				cp.Write(path, content, 0o600)
			}
			clear(undo)
			for path, content := range damage.Edits(cp.Read) {
				if cp.Exists(path) {
					undo[path] = cp.Read(path)
				}
				cp.Write(path, content, 0o600)
			}
		})(cp)
		predicted := model.Broken(cp.Read)
		if predicted == nil {
			lab.Eventually(t, 3*time.Minute, allWork)
			wantHealthy(cp)
			t.Logf("%s: harmless", damage)
			continue
		}
		// A connection that fails only because its server is still starting would prove nothing.
		for began := time.Now(); time.Since(began) < time.Minute && cp.Exec("curl", "-sfkm2", "https://127.0.0.1:6443/readyz").Exit != 0; {
			time.Sleep(time.Second)
		}
		time.Sleep(5 * time.Second)
		broken := failing()
		findings, verdict := statusOf(cp)
		t.Logf("%s: the model predicts %q, and %q fail; %+v", damage, predicted, broken, findings[:min(len(findings), 1)])
		named := slices.ContainsFunc(findings, func(f finding) bool { return f.Severity == "error" && strings.Contains(f.Message, damage.Blames()) })
		if len(broken) == 0 || verdict != "needs action" || !named {
			t.Errorf("%s: the verdict is %q: %+v", damage, verdict, findings)
		}
	}
}

// TestWhatSpansNodes has two control-plane nodes. It ends with the judge, for which a new node joins.
func TestWhatSpansNodes(t *testing.T) {
	const name = "api.lab.test"
	e := newEstate(t, lab.Options{AddOns: true}, 2, 0)
	cp, other := e.cps[0], e.cps[1]
	wantAllChecked := func() {
		t.Helper()
		lab.Eventually(t, 3*time.Minute, func() error {
			if findings := readFleetStatus(cp).Findings; len(findings) > 0 {
				return fmt.Errorf("%+v", findings)
			}
			return nil
		})
		wantHealthy(cp)
		wantHealthy(other)
	}
	wantAllChecked()

	t.Log("the other node adds a name by its timer")
	other.Finalize("install").WantExit(0)
	other.Must("systemctl", "stop", healingTimer)
	cp.Finalize("certs", "add-san", name).WantExit(0)
	other.Finalize("status").WantExit(2).WantOutput("does not list " + name)
	runUnattended(other, "0").WantOutput("Adding the name " + name)
	for _, n := range e.cps {
		e.Kubectl("--server=https://"+n.Address()+":6443", "--tls-server-name="+name, "get", "--raw", "/version")
	}

	t.Log("a node that holds the turn loses its state directory")
	signalAt(cp, "backups/", "KILL", "certs", "renew", "scheduler.conf", "--timeout=10s").WantExit(128 + 9)
	cp.Must("rm", "-r", "/var/lib/kubeadm-finalize")
	followClusterStep("ControlPlaneHalted", clusterStep{reader: cp})
	other.Finalize("certs", "renew", "all").WantExit(0).WantOutput("acquired the Lease")

	t.Log("the API servers have different token keys")
	public := other.Read(clusterPKI + "sa.pub")
	restartServer := func() { other.Must("pkill", "-KILL", "-x", "kube-apiserver") }
	other.Write(clusterPKI+"sa.pub", append(testplane.PublicKey(testpki.NewCA(testpki.Spec{}).Pair), public...), 0o600)
	restartServer()
	waitForClusterFindings(t, cp, "TokenKeysDiffer")
	other.Write(clusterPKI+"sa.pub", public, 0o600)
	restartServer()
	wantAllChecked()

	t.Log("cluster-info is lost, with the permission to read it")
	e.Kubectl("-n", "kube-public", "delete", "configmap/cluster-info", "role/kubeadm:bootstrap-signer-clusterinfo", "rolebinding/kubeadm:bootstrap-signer-clusterinfo")
	followClusterStep("ClusterInfoUnusable", clusterStep{reader: cp})

	t.Log("admin.conf's binding is lost, and the node that repairs it has no super-admin.conf")
	e.Kubectl("delete", "clusterrolebinding", "kubeadm:cluster-admins")
	findings, _ := awaitFinding(other, "ConnectionBroken")
	// The first step cannot prove that admin.conf works yet, so it ends by naming the second.
	steps := commandsIn(findings[0].Remedy)
	if len(steps) != 2 {
		t.Fatalf("want two steps: %s", findings[0].Remedy)
	}
	other.Shell(steps[0]).WantExit(3).WantOutput(steps[1])
	follow(other, steps[1])
	wantAllChecked()
}
