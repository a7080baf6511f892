//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestClusterStatusWithNothingInstalled(t *testing.T) {
	cluster := lab.Shared(t)
	cp := cluster.ControlPlane(t)
	forgetReports(cluster)
	if node := readFleetStatus(cp).node("cp"); node.State != "unknown" {
		t.Errorf("a node without a report is %+v", node)
	}

	cp.Symlink(lab.Binary, "/opt/bin/kubectl-finalize")
	cp.Exec("kubectl", "finalize", "cluster", "status", asAdministrator).WantOutput("cp ", "unknown")
	cp.Exec("kubectl", "finalize", "status", asAdministrator).WantOutput("cp ", "unknown")
	cp.Exec("kubectl", "finalize", "cluster", "status", "--help").WantExit(0).WantOutput("kubectl finalize cluster status [NODE...] [flags]")

	// A kubelet may not list Nodes, but its CSR shows that it exists.
	cp.Finalize("cluster", "status", "--kubeconfig", lab.KubeletConf).WantExit(2).
		WantOutput("PermissionMissing", "list nodes", "cp ")
	cp.Finalize("cluster", "status", asAdministrator, "--as=nobody").WantExit(2).
		WantOutput("list nodes", "list certificatesigningrequests", "create subjectaccessreviews")

	role := cluster.Share(lab.Repository("manifests/cluster-status-role.yaml"), "cluster-status-role.yaml")
	cluster.Kubectl("apply", "-f", role)
	cluster.Kubectl("create", "clusterrolebinding", "viewer", "--user=viewer", "--clusterrole=kubeadm-finalize:cluster-status")
	t.Cleanup(func() {
		cluster.Kubectl("delete", "clusterrolebinding/viewer", "clusterrole/kubeadm-finalize:cluster-status")
	})
	if status := readFleetStatus(cp, "--as=viewer"); slices.Contains(status.Findings.codes(), "PermissionMissing") {
		t.Errorf("with the shipped role: %+v", status.Findings)
	}
}

func TestClusterRepairRestoresWhatKubeadmMade(t *testing.T) {
	cluster := lab.Shared(t)
	cp := cluster.ControlPlane(t)
	rbac := func() string {
		return cluster.Kubectl("get", "clusterrolebindings,clusterroles", "-o",
			`jsonpath={range .items[*]}{.metadata.name} {.roleRef} {.subjects} {.rules}{"\n"}{end}`)
	}
	stock := rbac()
	t.Cleanup(func() { cp.Must("kubeadm", "init", "phase", "bootstrap-token", "--config=/root/kubeadm.yaml") })
	cluster.Kubectl("delete", "clusterrolebinding", rotationBindingName, "kubeadm:node-autoapprove-bootstrap", "kubeadm:kubelet-bootstrap")
	cluster.Kubectl("delete", "clusterrolebinding,clusterrole", "kubeadm:get-nodes")
	broken := rbac()
	waitForClusterFindings(t, cp, "RotationNotAuthorized")

	cp.Finalize("cluster", "repair", "--dry-run", asAdministrator).WantExit(0).WantOutput("Would create ClusterRoleBinding " + rotationBindingName)
	cp.Finalize("cluster", "repair", "--kubeconfig", lab.KubeletConf).WantExit(1).WantOutput("cluster administrator")
	if rbac() != broken {
		t.Fatal("a dry run or a refused run changed the roles or bindings")
	}

	for _, wantChanges := range []int{5, 0} {
		var result struct {
			Changed, Verified bool
			Changes           []struct{ Name string }
		}
		cp.Finalize("cluster", "repair", "-o", "json", asAdministrator).WantExit(0).Decode(&result)
		if len(result.Changes) != wantChanges || result.Changed != (wantChanges > 0) || !result.Verified {
			t.Errorf("got %+v, want %d changes", result, wantChanges)
		}
		if restored := rbac(); restored != stock {
			t.Errorf("the roles and bindings are\n%s\nbut kubeadm made\n%s", restored, stock)
		}
	}

	// The grant counts, not the name.
	cluster.Kubectl("delete", "clusterrolebinding", rotationBindingName)
	cluster.Kubectl("create", "clusterrolebinding", "ours", "--group=system:nodes",
		"--clusterrole=system:certificates.k8s.io:certificatesigningrequests:selfnodeclient")
	t.Cleanup(func() { cluster.Kubectl("delete", "clusterrolebinding", "ours") })
	if codes := readFleetStatus(cp).Findings.codes(); slices.Contains(codes, "RotationNotAuthorized") {
		t.Errorf("with a binding of another name, the findings are %q", codes)
	}
	cp.Finalize("cluster", "repair", asAdministrator).WantExit(0).WantOutput("Nothing to do")
}
