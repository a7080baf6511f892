//go:build e2e

package e2e

import (
	"bytes"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestAnsibleExample(t *testing.T) {
	n := lab.Shared(t).Worker(t)
	playbook := shareHook(n.Cluster, "examples/ansible.yaml")
	play := func(flags string) lab.Result {
		return n.Shell("LC_ALL=C.UTF-8 ansible-playbook -i localhost, -c local -e ansible_python_interpreter=/usr/bin/python3 " + playbook + flags)
	}
	makeOldEmbedded(n)

	before := n.Mark()
	play(" --check").WantExit(0).WantOutput("changed=1")
	insist(t, before.Untouched())

	play("").WantExit(0).WantOutput("changed=1")
	n.WantSound(lab.Pointer)
	play("").WantExit(0).WantOutput("ok=1", "changed=0")

	n.StopKubelet()
	play(" --check").WantExit(2).WantOutput("failed=1", "not seen working")

	n.Store(n.Mint(-2*lab.Day, lab.Day))
	play("").WantExit(2).WantOutput("failed=1", "kubeadm token create")
}

// cloud-init runs both examples' commands as one sh script, and so do these tests.

func TestClusterAPIExample(t *testing.T) {
	var example struct {
		Spec struct {
			Template struct {
				Spec struct{ PostKubeadmCommands []string }
			}
		}
	}
	insist(t, yaml.Unmarshal(shippedFile(t, "scripts/hooks/examples/cluster-api.yaml"), &example))
	n := lab.Shared(t).Worker(t)
	makeOldEmbedded(n)
	runBootCommands(n, example.Spec.Template.Spec.PostKubeadmCommands).WantOutput(pivotLine)
}

func TestCloudInitExample(t *testing.T) {
	var example struct{ Runcmd []string }
	insist(t, yaml.Unmarshal(shippedFile(t, "scripts/hooks/examples/cloud-init.yaml"), &example))
	c := lab.Shared(t)
	const config = "/root/kubeadm.yaml"
	join := bytes.Replace(c.Worker(t).Read(config), []byte("nodeRegistration: {"), []byte("nodeRegistration: {ignorePreflightErrors: [all], "), 1)
	n := c.EmptyNode(t, "booted")
	n.Write(config, join, 0o600)
	runBootCommands(n, example.Runcmd).WantOutput("[kubelet-finalize] Nothing to do")
}

// runBootCommands runs the commands with nothing but the binary, and wants a sound node that heals itself.
func runBootCommands(n *lab.Node, commands []string) lab.Result {
	result := n.Exec("sh", "-c", strings.Join(commands, "\n")).WantExit(0)
	n.WantSound(lab.Pointer)
	n.Must("systemctl", "is-active", healingTimer)
	toolJournal(n, "kubelet").WantOutput("[kubelet-finalize] Nothing to do")
	return result
}
