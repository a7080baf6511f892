//go:build soak

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestCredentialReplacedUnderKubelet has someone mend the files and forget the restart.
func TestCredentialReplacedUnderKubelet(t *testing.T) {
	const likeARotation = "store-relinked-as-the-kubelet-would"
	worker := lab.Shared(t).Worker(t)
	for _, tc := range []struct {
		name          string
		rotation      bool
		before, after damage
	}{
		{"store-overwritten", true, inStore(oldCAPair), func(n *lab.Node) { n.Write(lab.Current, goodPair(n).PEM(), 0o600) }},
		{likeARotation, true, inStore(oldCAPair), func(n *lab.Node) {
			n.Symlink(n.AddDated(time.Now(), goodPair(n).PEM()), lab.Current)
		}},
		// In these two the kubelet still reports, and will stop when what it holds ends.
		{"embedded-renewed", false, inKubeconfig(dyingPair), inKubeconfig(goodPair)},
		{"pointed-at-the-store", true, inTurn(nameByHand, inKubeconfig(dyingPair)), namingFiles(lab.Current, lab.Current)},
	} {
		worker.Subtest(tc.name, func(t *testing.T, n *lab.Node) {
			n.SetRotation(tc.rotation)
			tc.before(n)
			startAndSettle(n)
			tc.after(n)
			// What passes for a rotation shows only in the kubelet's silence, which a run waits for.
			if answerOf(n.Exec(lab.Binary, "status", "-o", "json")).Healthy && tc.name != likeARotation {
				t.Error("status does not notice")
			}
			before, restarts := n.Mark(), countRestarts(n)
			if !answerOf(askTool(n, "run").WantExit(0)).Verified {
				t.Error("the run exits 0 without proof")
			}
			restarts.want(1)
			failOn(t, before.Unchanged())
			wantAtRest(n)
			n.WantSound(formFor(tc.rotation))
		})
	}
}

// TestKubeletInMidJoin holds a new kubelet's first CSR back. The tool must not get in its way.
func TestKubeletInMidJoin(t *testing.T) {
	worker := lab.Shared(t).Worker(t)
	const binding = "kubeadm:node-autoapprove-bootstrap"
	worker.Cluster.Kubectl("delete", "clusterrolebinding", binding)
	t.Cleanup(func() {
		worker.Cluster.Kubectl("create", "clusterrolebinding", binding, "--group", "system:bootstrappers:kubeadm:default-node-token",
			"--clusterrole", "system:certificates.k8s.io:certificatesigningrequests:nodeclient")
	})

	for name, rotation := range map[string]bool{"on": true, "off": false} {
		worker.Subtest(name, func(t *testing.T, n *lab.Node) {
			n.SetRotation(rotation)
			inTurn(bootstrapFile, noStore, noKubeconfig)(n)
			n.RestartKubelet()
			request := awaitPendingCSR(n)
			before, restarts := n.Mark(), countRestarts(n)
			answerOf(askTool(n, "status")).wantFinding(t, "Joining")
			n.Finalize("run", "--timeout", "8s").WantExit(1).WantOutput("kubectl get csr")
			failOn(t, before.Untouched())

			waiting := inBackground(n, "run")
			n.Cluster.Kubectl("certificate", "approve", request.Name)
			waiting().WantExit(0)
			restarts.want(0)
			wantToolCSRs(n, 0)
			n.WantSound(lab.Pointer)
		})
	}
}

func TestBecomingANewNode(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	newHostName(n)
	t.Cleanup(func() {
		n.StopKubelet()
		n.Cluster.Kubectl("delete", "--ignore-not-found", "-n", "kube-node-lease", "node/renamed", "lease/renamed")
	})
	n.Finalize("run", "--token", lab.Token, "--node-name", "renamed").WantExit(0)
	if user := n.WhoIs(lab.KubeletConf); user != "system:node:renamed" {
		t.Errorf("the API server takes kubelet.conf for %s", user)
	}
	n.Cluster.Kubectl("wait", "--for=condition=Ready", "--timeout=2m", "node/renamed")
}

func TestSignalWhileWaiting(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.Cluster.StopApprovingRenewals()
	request := leaveCSRPending(n)
	before := n.Mark()
	for _, signal := range []string{"INT", "TERM"} {
		// The signal goes out once the tool says that it is waiting.
		result := n.Shell(`coproc TOOL { exec env --default-signal kubeadm-finalize run; }
			pid=$TOOL_PID; grep -m1 "Getting a certificate" <&"${TOOL[0]}"; kill -` + signal + ` $pid; wait $pid`)
		if result.WantExit(1).WantOutput("signal"); strings.Contains(result.Stderr, "goroutine") {
			t.Errorf("SIG%s: %v", signal, result)
		}
		failOn(t, before.Untouched())
	}
	n.Cluster.Kubectl("certificate", "approve", request.Name)
	n.Finalize("run").WantExit(0)
	wantToolCSRs(n, 1)
	n.WantSound(lab.Embedded)
}
