//go:build soak

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestNodesRotateAgainAfterClusterRepair(t *testing.T) {
	// Backdated by five minutes, these are due for rotation between 162 and 54 s before their end.
	cluster := lab.Private(t, lab.Options{Signing: 4 * time.Minute})
	cp, worker := cluster.ControlPlane(t), cluster.Worker(t)
	nodes := []*lab.Node{worker}
	if time.Until(cp.Stored().NotAfter) < time.Hour { // on a slow machine, kubeadm's own one-year certificate stays
		nodes = append(nodes, cp)
	}
	cluster.Kubectl("delete", "clusterrolebinding", rotationBindingName)
	waitForClusterFindings(t, cp, "RotationNotAuthorized")
	first := worker.Stored()

	lab.Eventually(t, 4*time.Minute, func() error {
		if node := readFleetStatus(cp).node(worker.Name); !slices.Contains(node.Findings.codes(), "RotationNotAuthorized") {
			time.Sleep(2 * time.Second)
			return fmt.Errorf("the worker is %+v", node)
		}
		return nil
	})
	t.Logf("the worker's CSR is Pending %s before its certificate expires", time.Until(first.NotAfter).Round(time.Second))
	cp.Finalize("cluster", "status", asAdministrator).WantExit(2).WantOutput("cluster repair")
	followClusterStep("RotationNotAuthorized", clusterStep{reader: cp})

	repaired := time.Now()
	for _, node := range nodes {
		lab.Eventually(t, 4*time.Minute, func() error {
			if !node.Stored().NotAfter.After(repaired.Add(3*time.Minute + 50*time.Second)) {
				return errors.New(node.Name + " has not rotated")
			}
			return nil
		})
		t.Logf("%s has rotated %s after the repair", node.Name, time.Since(repaired).Round(100*time.Millisecond))
	}
	time.Sleep(time.Until(first.NotAfter))
	for _, node := range nodes {
		lab.Eventually(t, time.Minute, node.Heartbeat)
	}
	waitForClusterFindings(t, cp)
	if events := cluster.Kubectl("get", "events", "--field-selector=reason=NodeNotReady", "-o", "name"); events != "" {
		t.Errorf("a node was NotReady: %s", events)
	}
	for _, reason := range strings.Fields(cluster.Kubectl("get", "csr", "-o", "jsonpath={.items[*].status.conditions[*].reason}")) {
		if reason != "AutoApproved" {
			t.Errorf("a CSR was approved with the reason %s, so not by the controller manager", reason)
		}
	}
}

func TestClusterStatusTellsCausesApart(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/kube-controller-manager.yaml"
	cluster := lab.Private(t, lab.Options{})
	cp, worker := cluster.ControlPlane(t), cluster.Worker(t)
	stock := cp.Read(manifest)
	wantCause := func(code string, others ...string) {
		t.Helper()
		status := waitForClusterFindings(t, cp, append(others, code)...)
		if codes := status.node(worker.Name).Findings.codes(); !slices.Contains(codes, code) {
			t.Errorf("the worker's findings are %q, want %s", codes, code)
		}
		cp.Finalize("cluster", "status", asAdministrator)
	}
	newestCSR := func(count int) string {
		t.Helper()
		lab.Eventually(t, time.Minute, func() error {
			if csrs := worker.CSRs(); len(csrs) != count {
				return fmt.Errorf("the worker's CSRs are %+v, want %d", csrs, count)
			}
			return nil
		})
		return worker.CSRs()[count-1].Name
	}

	t.Log("the controller manager is down")
	cp.Remove(manifest)
	waitForClusterFindings(t, cp, "ControllerManagerDown")
	worker.StopKubelet()
	worker.Store(worker.Mint(-360*lab.Day, lab.Year))
	worker.RestartKubelet()
	pending := newestCSR(1)
	wantCause("ControllerManagerDown")

	t.Log("it is back without a key, as under an external CA, and nothing approves the worker's serving CSR")
	cp.Write(manifest, regexp.MustCompile(`(--cluster-signing-(cert|key)-file=).*`).ReplaceAll(stock, []byte("$1")), 0o600)
	worker.Write(lab.KubeletConfig, append(worker.Read(lab.KubeletConfig), "serverTLSBootstrap: true\n"...), 0o644)
	worker.RestartKubelet()
	wantCause("CSRNotSigned", "ServingCSRNotApproved")
	wantCause("ServingCSRNotApproved", "CSRNotSigned")
	if !worker.CSRs()[0].Approved {
		t.Errorf("%s is not approved", pending)
	}

	t.Log("an operator denies the worker's request")
	cp.Remove(manifest)
	waitForClusterFindings(t, cp, "ControllerManagerDown", "ServingCSRNotApproved")
	worker.StopKubelet()
	cluster.Kubectl("delete", "csr", "--all")
	worker.Write(lab.KubeletConfig, bytes.ReplaceAll(worker.Read(lab.KubeletConfig), []byte("serverTLSBootstrap: true\n"), nil), 0o644)
	worker.RestartKubelet()
	pending = newestCSR(1)
	worker.StopKubelet() // or it would ask again at once
	cluster.Kubectl("certificate", "deny", pending)
	cp.Write(manifest, stock, 0o600)
	wantCause("CSRDenied")

	t.Log("it runs without leader election, and its Lease stands still")
	cp.Write(manifest, bytes.Replace(stock, []byte("--leader-elect=true"), []byte("--leader-elect=false"), 1), 0o600)
	lab.Eventually(t, 2*time.Minute, func() error { return cp.Exec("pgrep", "-f", "^kube-controller-manager.*leader-elect=false").Err() })
	time.Sleep(20 * time.Second) // the Lease lasts 15
	waitForClusterFindings(t, cp, "CSRDenied")
}
