//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestTheClusterJudgeFailsForEachFault(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 2, 1)
	cp, worker := e.cps[0], e.workers[0]
	freeze := func(n *lab.Node, program string) func() func() {
		return func() func() {
			n.Must("pkill", "-STOP", "-x", program)
			return func() { n.Must("pkill", "-CONT", "-x", program) }
		}
	}
	replace := func(n *lab.Node, path string, content []byte) func() func() {
		return func() func() {
			before := n.Read(path)
			n.Write(path, content, 0o644)
			return func() { n.Write(path, before, 0o644) }
		}
	}
	shell := func(n *lab.Node, damage, repair string) func() func() {
		return func() func() {
			n.Shell(damage).WantExit(0)
			return func() { n.Shell(repair).WantExit(0) }
		}
	}
	otherCA := cp.Read(clusterPKI + "front-proxy-ca.crt")
	cutOffKubelet := shell(worker, "iptables -A INPUT -s "+e.cps[1].Address()+" -p tcp --dport 10250 -j REJECT --reject-with tcp-reset", "iptables -F INPUT")
	const kubectl = "kubectl --kubeconfig " + adminKubeconfig + " "
	faults := map[lab.Check]func() (repair func()){
		// The standby has a credential that the API server rejects, as after a rotation that did not restart it.
		lab.AddressFailsOver: func() func() {
			e.cps[1].WriteKubeconfig("/root/rejected.conf", clientcmdapi.AuthInfo{Token: "rejected"})
			restore := replace(e.cps[1], adminKubeconfig, e.cps[1].Read("/root/rejected.conf"))()
			restart := func() {
				e.cps[1].Must("pkill", "-x", "vip")
				time.Sleep(3 * time.Second)
				lab.Eventually(t, 2*time.Minute, func() error { return e.cps[1].Exec("pgrep", "-x", "vip").Err() })
			}
			restart()
			return func() { restore(); restart() }
		},
		lab.NodeJoins: shell(cp, kubectl+"-n kube-system get configmap kubelet-config -o yaml >/root/saved.yaml; "+
			kubectl+`-n kube-system patch configmap kubelet-config -p '{"data": {"kubelet": "damaged"}}'`, kubectl+"replace --force -f /root/saved.yaml"),
		lab.PodsStart:        replace(worker, "/etc/cni/lab/ca.crt", otherCA),
		lab.LogsAnswer:       cutOffKubelet,
		lab.ExecAnswers:      cutOffKubelet,
		lab.NamesResolve:     freeze(cp, "coredns"),
		lab.ServiceAnswers:   shell(worker, "iptables -A FORWARD -p tcp --dport 80 -j REJECT", "iptables -F FORWARD"),
		lab.ServiceChanges:   freeze(worker, "kube-proxy"),
		lab.AggregationWorks: freeze(cp, "metrics-server"),
	}
	for _, check := range lab.Checks {
		checks := []lab.Check{check}
		if slices.Index(lab.Checks, check) > slices.Index(lab.Checks, lab.PodsStart) && check != lab.AggregationWorks {
			checks = []lab.Check{lab.PodsStart, check}
		}
		repair := faults[check]()
		err := e.Judge(30*time.Second, checks...)
		repair()
		if t.Log(err); err == nil || !strings.Contains(err.Error(), string(check)) {
			t.Errorf("want the check that %s to fail", check)
		}
	}
}

// TestFourProceduresWithAddOns judges the cluster after each procedure. Every node has the timer.
func TestFourProceduresWithAddOns(t *testing.T) {
	for name, layout := range map[string]lab.Layout{"kubeadm": "", "kubespray": lab.Kubespray} {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t, lab.Options{AddOns: true, Layout: layout}, 3, 1)
			if layout == lab.Kubespray {
				manageRecovery(e.Cluster, "enable").WantExit(1).WantOutput("every node may read all Secrets", "kubespray:system:node")
				e.Kubectl("delete", "clusterrolebinding", "kubespray:system:node")
			}
			manageRecovery(e.Cluster, "enable").WantExit(0)
			protectAndEnrol(e.workers[0])
			for _, cp := range e.cps {
				cp.Finalize("install").WantExit(0)
			}

			for _, procedure := range []struct {
				name string
				do   func()
			}{
				{"a renewal in turns", e.renewAllAtOnce},
				{"an extension", func() { e.follow("an extension", runbook(t, "ca-extend.md")[0]) }},
				{"a rotation", func() { e.follow("a rotation", runbook(t, "ca-rotate-stages.md")...) }},
			} {
				traffic := e.StartTraffic()
				procedure.do()
				traffic.WantNoLoss(procedure.name)
				e.wantOneSetOfCAs()
				e.WantWorking()
			}
			e.bootOnDay366()
		})
	}
}

// renewAllAtOnce starts the command on every control-plane node at the same moment, so that they must take turns.
func (e *estate) renewAllAtOnce() {
	for _, cp := range e.cps {
		makeDue(cp)
	}
	results := make([]lab.Result, len(e.cps))
	var running sync.WaitGroup
	for i, cp := range e.cps {
		running.Go(func() { results[i] = cp.Finalize("run", "--renew-control-plane", "--timeout=12m") })
	}
	running.Wait()
	for i, cp := range e.cps {
		result := results[i].WantExit(0)
		if strings.Contains(result.Output(), "Nothing to do") { // the node's timer was faster
			result = toolJournal(cp, healingService)
		}
		result.WantOutput("acquired the Lease", "Restarting the static pod kube-vip")
		wantRenewed(cp)
	}
}

// bootOnDay366 lets every certificate but the CAs expire while the cluster is off. Nobody runs a command afterward.
func (e *estate) bootOnDay366() {
	nodes := slices.Concat(e.cps, e.workers)
	for _, n := range nodes {
		n.PowerOff()
	}
	for _, n := range nodes {
		if slices.Contains(e.cps, n) {
			endControlPlane(n, time.Now().Add(-lab.Day))
		}
		n.Store(n.Mint(-lab.Day-lab.Year, lab.Year))
	}
	began := time.Now()
	lab.PowerOn(nodes)
	for _, n := range nodes {
		n.WaitReady()
	}
	e.t.Logf("FIGURE every node was Ready %s after the boot on day 366", time.Since(began).Round(time.Second))
	for _, cp := range e.cps {
		wantRenewed(cp)
	}
}

// singleMount is an ordinary pod that mounts admin.conf as one file.
const singleMount = `
apiVersion: v1
kind: Pod
metadata: {name: backup}
spec:
  nodeName: cp
  terminationGracePeriodSeconds: 0
  containers: [{name: backup, image: lab.invalid/pause:1, volumeMounts: [{name: config, mountPath: /config}]}]
  volumes: [{name: config, hostPath: {path: /etc/kubernetes/admin.conf}}]
`

func TestWhatKubeadmOverwritesAfterARotation(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	worker.Write("/root/old-ca.crt", cp.Read(clusterPKI+"ca.crt"), 0o644)
	wantOldClientsServed := func(address string) {
		t.Helper()
		lab.Eventually(t, time.Minute, func() error {
			return worker.Exec("curl", "-sSfm", "5", "--cacert", "/root/old-ca.crt", "https://"+address+":6443/version").Err()
		})
	}
	for _, n := range []*lab.Node{cp, worker} {
		n.Write(lab.KubeletConfig, append(n.Read(lab.KubeletConfig), "serverTLSBootstrap: true\n"...), 0o644)
		n.RestartKubelet()
		n.Finalize("install").WantExit(0)
		e.approveServing(n)
		lab.Eventually(t, time.Minute, func() error { return n.Exec("test", "-e", lab.CertDir+"/kubelet-server-current.pem").Err() })
	}
	e.Apply(singleMount)
	e.Kubectl("wait", "--for=condition=Ready", "pod/backup", "--timeout=2m")

	t.Log("a serving certificate needs an approval, and the rotation waits for it")
	stages := runbook(t, "ca-rotate-stages.md")
	e.follow("the stages up to reissue", stages[:4]...)
	cp.Finalize("ca", "rotate", "next", "--confirm").WantExit(1).WantOutput(worker.Name + " has a serving certificate from the CA that is being replaced")
	e.wantBehind(worker.Name)
	worker.Must("systemctl", "stop", "kubeadm-finalize-again.timer")
	runUnattended(worker, "0") // in its sandbox, the timer's unit schedules the next look
	e.approveServing(worker)
	lab.Eventually(t, 7*time.Minute, func() error {
		time.Sleep(5 * time.Second)
		if slices.ContainsFunc(e.status().Nodes, func(node struct{ Name, Behind string }) bool { return node.Behind != "" }) {
			return fmt.Errorf("%s has not installed its serving certificate", worker.Name)
		}
		return nil
	})
	e.follow("the stages retire and finish", stages[4:]...)
	for _, n := range []*lab.Node{cp, worker} {
		for _, ca := range []string{clusterPKI + "ca.crt", "/root/old-ca.crt"} {
			worker.Must("curl", "-sS", "--cacert", ca, "https://"+n.Address()+":10250/healthz")
		}
	}
	var renewal lab.Result
	var renewing sync.WaitGroup
	renewing.Go(func() { renewal = worker.Finalize("certs", "renew", "kubelet-serving") })
	e.approveServing(worker)
	renewing.Wait()
	renewal.WantExit(0).WantOutput("kubelet-server-current.pem")

	cp.Finalize("status").WantExit(2).WantOutput("MountOutdated", `"backup"`)
	e.Kubectl("delete", "pod", "backup")
	cp.Finalize("ca", "rotate", "start", "--out", rotationFile).WantExit(1).WantOutput("another rotation would cut them off", "restart those pods")

	t.Log("kubeadm drops the endorsement and the announcement, and the timer restores both")
	cp.Must("kubeadm", "certs", "renew", "apiserver")
	cp.Must("kubeadm", "certs", "renew", "apiserver-kubelet-client")
	cp.Must("kubeadm", "init", "phase", "bootstrap-token", "--config", "/root/kubeadm.yaml")
	cp.Finalize("status").WantExit(2).WantOutput("CrossSignedCAMissing", "has lost its list of CAs")
	runUnattended(cp, "0")
	wantOldClientsServed(cp.Address())
	cp.Finalize("status").WantExit(0)
	worker.Finalize("status").WantExit(0)

	t.Log("a control-plane node that joins gets the endorsement from its hook")
	joined := e.EmptyNode(t, "cp2")
	joined.Join()
	joined.Finalize("init").WantExit(0)
	wantOldClientsServed(joined.Address())
	e.wantBehind()
}

// approveServing waits for a Pending CSR of the node, and approves it as an administrator would.
func (e *estate) approveServing(n *lab.Node) {
	e.t.Helper()
	lab.Eventually(e.t, 2*time.Minute, func() error {
		for _, csr := range slices.Backward(n.CSRs()) {
			if !csr.Approved {
				return e.TryKubectl("certificate", "approve", csr.Name).Err()
			}
		}
		return fmt.Errorf("%s has no Pending CSR", n.Name)
	})
}

// TestFlagsThatNameACopyOfTheCA follows the first step of Kubernetes' guide to a manual rotation.
func TestFlagsThatNameACopyOfTheCA(t *testing.T) {
	e := newEstate(t, lab.Options{AddOns: true}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	// Kubernetes' recipe for OpenSSL names the CA by its serial number.
	cp.Shell(`cd /root; openssl req -new -newkey rsa:2048 -nodes -subj /CN=by-hand -keyout by-hand.key -config /dev/null |
		openssl x509 -req -CA /etc/kubernetes/pki/ca.crt -CAkey /etc/kubernetes/pki/ca.key -set_serial 7 -out by-hand.crt \
			-extfile <(echo authorityKeyIdentifier=keyid,issuer:always)`).WantExit(0)
	manager := cp.Must("pgrep", "-x", "kube-controller")
	cp.Shell(`cd /etc/kubernetes; cp pki/ca.crt pki/copy.crt
		sed -i -E '/--(client-ca|cluster-signing-cert)-file/s/ca.crt/copy.crt/' manifests/kube-controller-manager.yaml`).WantExit(0)
	lab.Eventually(t, 2*time.Minute, func() error { return cp.Shell(`pid=$(pgrep -x kube-controller); [ "$pid" != ` + manager + ` ]`).Err() })

	cp.Finalize("ca", "rotate", "start", "--out", rotationFile).WantExit(1).WantOutput("does not configure the controller manager to sign with ca.crt")
	cp.Finalize("ca", "extend", "--out", extensionFile, "--lifetime", "7300d").WantExit(0).WantOutput("copy.crt")
	worker.Finalize("run").WantExit(0)
	if copied := certificatesIn(t, cp.Read(clusterPKI+"copy.crt")); len(copied) != 1 || !copied[0].Equal(e.cas()["ca"]) {
		t.Errorf("the signer's copy of the CA expires on %s", copied[0].NotAfter)
	}
	cp.Must("openssl", "verify", "-CAfile", clusterPKI+"ca.crt", "/root/by-hand.crt")
	cp.Finalize("status").WantExit(0)
}
