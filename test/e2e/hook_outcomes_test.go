//go:build soak

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// These tests upgrade a node to the version that it has, which takes kubeadm through all of its phases.
const ignoreSystem = "--ignore-preflight-errors=SystemVerification"

// markKubelet stands in for Mark around kubeadm's dry run, which leaves files in /etc/kubernetes/tmp.
func markKubelet(n *lab.Node) (wantUnchanged func()) {
	state := func() string {
		return n.KubeletPID() + "\n" + n.Shell("sha256sum "+lab.KubeletConf+" "+lab.KubeletConfig+" "+lab.CertDir+"/*").WantExit(0).Stdout
	}
	before := state()
	return func() {
		n.T().Helper()
		if after := state(); after != before {
			n.T().Fatalf("the kubelet or its files have changed from\n%s\nto\n%s", before, after)
		}
	}
}

func TestUpgradeHookDryRunForetellsTheRealRun(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	hook := shareHook(n.Cluster, "upgrade") + " node "
	const config = ` --config <(printf '%s\n' 'apiVersion: kubeadm.k8s.io/v1beta4' 'kind: UpgradeConfiguration' ` +
		`'node: {ignorePreflightErrors: [SystemVerification]}')`

	n.Embed(n.Mint(-400*lab.Day, lab.Year))
	n.Exec("kubeadm", "upgrade", "node", "--dry-run", ignoreSystem).WantExit(1).WantOutput("provide credentials")
	wantUnchanged := markKubelet(n)
	n.Shell(hook+"--dry-run"+config).WantExit(0).WantOutput("until the repair is real", "Would install")
	n.Shell(hook + "--dry-run --no-such-flag").WantExit(1)
	wantUnchanged()

	// A damaged file is no more of an obstacle than an expired one.
	expired := n.Read(lab.KubeletConf)
	n.Must("sed", "-i", "s/client-key-data: .*/client-key-data: Z2FyYmFnZQ==/", lab.KubeletConf)
	n.Shell(hook + "--dry-run" + config).WantExit(0).WantOutput("until the repair is real")
	n.Write(lab.KubeletConf, expired, 0o600)

	n.Shell(hook + config).WantExit(0)
	n.WantSound(lab.Pointer)
}

func TestUpgradeHookWarnsBeforeRotationIsTurnedOn(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	n.SetRotation(false)
	makeOldEmbedded(n)
	output := n.Exec(shareHook(n.Cluster, "upgrade"), "node", "--dry-run", ignoreSystem).WantExit(0).Stderr
	if !strings.Contains(output, "[preflight] WARNING") {
		t.Errorf("the first step gives no warning:\n%s", output)
	}
}

func TestHooksFailWithoutTheAPIServer(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	// Nothing listens on this port of the node.
	n.Must("sed", "-i", "s|server: .*|server: https://127.0.0.1:1|", lab.KubeletConf)
	n.RestartKubelet()
	n.Exec(shareHook(n.Cluster, "post-init"), "--timeout", "10s").WantExit(1).WantOutput("not seen working")
	for _, flags := range []string{"", " --dry-run"} {
		n.Shell("KUBEADM_FINALIZE_ARGS=--timeout=10s " + shareHook(n.Cluster, "upgrade") + " node" + flags).WantExit(1).WantOutput("not seen working")
	}
}

func TestAnsibleUpgradeAndRecoveryExamples(t *testing.T) {
	c := lab.Shared(t)
	n := c.Worker(t)
	inventory := "[control_plane]\ncp\n[workers]\n" + n.Name + "\n"
	variables, err := json.Marshal(map[string]any{
		"kubernetes_version": strings.TrimPrefix(n.Must("kubeadm", "version", "-o", "short"), "v"),
		"upgrade_hook":       shareHook(c, "upgrade"),
		"kubeadm_flags":      []string{ignoreSystem},
		"install_kubelet":    []string{"touch", "/run/kubelet-installed"},
	})
	insist(t, err)
	play := func(name string, flags ...string) lab.Result {
		return c.Ansible("scripts/hooks/examples/ansible-"+name+".yaml", inventory, append(flags, "-e", string(variables), "--limit", n.Name)...)
	}
	makeOldEmbedded(n)

	wantUnchanged := markKubelet(n)
	play("upgrade", "--check").WantExit(0)
	play("recover", "--check").WantExit(0)
	wantUnchanged()

	n.StopKubelet()
	play("upgrade", "--check").WantExit(2).WantOutput("not seen working")
	play("recover", "--check").WantExit(2).WantOutput("not seen working")

	play("upgrade").WantExit(0)
	n.Must("rm", "/run/kubelet-installed")
	n.WantSound(lab.Pointer)
}
