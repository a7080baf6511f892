//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// These are the runs that could leave a node worse, or claim too much. Most of them wait, so they wait together.
func TestSafety(t *testing.T) {
	var cases lab.Subtests
	cases.Add("dying-kubelet", func(t *testing.T, n *lab.Node) {
		n.Embed(goodPair(n))
		wantKubeletStarts(n)
		// The kubelet takes its Lease, and then finds that this differs from its checkpoint.
		n.Write(lab.KubeletConfig, append(n.Read(lab.KubeletConfig), "cpuManagerPolicy: static\nreservedSystemCPUs: \"0\"\n"...), 0o644)
		before := n.KubeletPID()
		n.Finalize("run", "--timeout", "15s").WantExit(3).WantOutput(lab.KubeletConfig+" has changed since the kubelet started", "waiting for the kubelet")
		if n.KubeletPID() == before {
			t.Error("a run by hand has not restarted the kubelet")
		}
	})

	cases.Add("own-rollback", func(t *testing.T, n *lab.Node) {
		runningAndDue(n)
		n.Must("systemctl", "stop", "containerd")
		t.Cleanup(func() { n.Must("systemctl", "start", "containerd") })
		n.Finalize("run", "--unattended").WantExit(3).WantOutput("also fails with the previous files")
		n.Must("systemctl", "start", "containerd")
		n.Finalize("run", "--unattended").WantExit(0).WantOutput("Proven")
		wantToolCSRs(n, 1)
		n.WantSound(lab.Embedded)
	})

	cases.Add("signal-in-slow-restart", func(t *testing.T, n *lab.Node) {
		runningAndDue(n)
		addDropIn(n, "ExecStartPre=/bin/sleep 8")
		signalAt(n, "Restarting", "TERM", "run", "--unattended").WantExit(3)
		if time.Until(n.Embedded().NotAfter) < 30*lab.Day {
			t.Fatal("the renewal was undone")
		}
		failOn(t, n.Heartbeat())
		restarts := countRestarts(n)
		n.Finalize("run", "--unattended").WantExit(0).WantOutput("Proven")
		restarts.want(0)
	})

	cases.Add("deleted-node", func(t *testing.T, n *lab.Node) {
		runningAndDue(n)
		n.Cluster.Kubectl("delete", "node", n.Name)
		lab.Eventually(t, time.Minute, func() error {
			if !answerOf(n.Exec(lab.Binary, "status", "-o", "json")).has("NodeDeleted") {
				return errors.New("status does not notice")
			}
			return nil
		})
		before := n.Mark()
		n.Finalize("run", "--unattended").WantExit(1).WantOutput("the cluster has no Node")
		failOn(t, before.Untouched())
		n.Cluster.TryKubectl("get", "node", n.Name).WantExit(1)

		n.Finalize("run").WantExit(0)
		n.Cluster.Kubectl("get", "node", n.Name)
	})

	cases.Add("staged-endpoint", func(t *testing.T, n *lab.Node) {
		nameByHand(n)
		wantKubeletStarts(n)
		editKubeletConf(n, func(config *clientcmdapi.Config) {
			for _, cluster := range config.Clusters {
				cluster.Server = strings.Replace(cluster.Server, ":6443", ":16443", 1)
			}
		})
		before := n.Mark()
		n.Finalize("run", "--unattended").WantExit(1).WantOutput("is not restarted", ":16443")
		failOn(t, errors.Join(before.Untouched(), n.Heartbeat()))
	})

	cases.Add("no-network-plugin", func(t *testing.T, n *lab.Node) {
		n.Remove("/etc/cni/net.d/*")
		n.Must("systemctl", "restart", "containerd")
		runningAndDue(n)
		// This is less than a kubelet needs to prove itself merely by staying up.
		n.Finalize("run", "--timeout", "14s").WantExit(0).WantOutput("Proven")
		lab.Eventually(t, time.Minute, func() error {
			return n.Cluster.TryKubectl("wait", "--for=condition=Ready=false", "--timeout=1s", "node/"+n.Name).Err()
		})
	})
	cases.Run(lab.Shared(t).Workers(t, 2)...)
}

func TestSafetyStoppedMeanwhile(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Cluster.StopApprovingRenewals()
	runningAndDue(n)
	waiting := inBackground(n, "run", "--unattended")
	request := awaitPendingCSR(n)
	n.StopKubelet()
	n.Cluster.Kubectl("certificate", "approve", request.Name)
	waiting().WantExit(3).WantOutput("does not start it")
	n.Exec("systemctl", "is-active", "kubelet").WantOutput("inactive")
	n.RestartKubelet()
	n.WantSound(lab.Embedded)
}

func TestSafetyAfterKubeadmReset(t *testing.T) {
	n := lab.Shared(t).EmptyNode(t, "again")
	pivot := func() {
		n.Join()
		makeOldEmbedded(n)
		n.Finalize("run", "--unattended").WantExit(0).WantOutput(pivotLine, "does not need a restart yet")
	}
	pivot()
	n.Must("kubeadm", "reset", "--force")
	n.Cluster.Kubectl("delete", "node", n.Name)
	pivot()
}

func TestSafetyOfTheControlPlane(t *testing.T) {
	cp := lab.Shared(t).ControlPlane(t)
	pods := func() (pids []string) {
		for _, name := range []string{"kube-controller", "kube-scheduler"} {
			pids = append(pids, cp.Must("pgrep", "-x", name))
		}
		return pids
	}
	wantNewPods := func(t *testing.T, old []string) {
		t.Helper()
		if now := pods(); slices.ContainsFunc(now, func(pid string) bool { return slices.Contains(old, pid) }) {
			t.Errorf("the static pods were %v, and are %v", old, now)
		}
	}
	endControlPlane(cp, time.Now().Add(20*lab.Day))
	due := cp.SaveDisk()

	t.Run("control-plane-without-kubelet", func(*testing.T) {
		before := staticPods(cp)
		withKubeletFlags("--node-labels=node-role.kubernetes.io/master=")(cp)
		cp.RestartKubelet()
		cp.Finalize("run", "--renew-control-plane", "--timeout", "20s").WantExit(3)
		wantRestarted(cp, before)
		cp.Cluster.Kubectl("get", "--raw", "/readyz")
	})
	cp.RestoreDisk(due)
	wantKubeletStarts(cp)

	// The shipped service finishes it, in its sandbox and without the flag.
	t.Run("killed-control-plane-renewal", func(t *testing.T) {
		before := pods()
		installHealingUnits(cp)
		// The pods' restart cannot begin before the kubelet is up, which leaves time for the signal.
		addDropIn(cp, "ExecStartPre=/bin/sleep 3")
		cp.Must("systemctl", "restart", "--no-block", "kubelet")
		signalAt(cp, "backups/", "KILL", "run", "phase", "control-plane").WantExit(128 + 9)
		cp.Finalize("status").WantExit(2).WantOutput("ProofOwed")
		runUnattended(cp, "0").WantOutput("Proven: kube-scheduler")
		wantNewPods(t, before)

		before = pods()
		cp.Finalize("rollback").WantExit(0).WantOutput("Proven: kube-scheduler")
		wantNewPods(t, before)
	})
}

// runningAndDue leaves a working kubelet with rotation off, and five days on its certificate.
func runningAndDue(n *lab.Node) {
	inTurn(noRotation, noStore, inKubeconfig(dyingPair))(n)
	wantKubeletStarts(n)
}
