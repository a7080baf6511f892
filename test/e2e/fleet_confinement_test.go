//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// A pod with a Secret, which the kubelet keeps on a mount of its own, and a volume to write to.
const neighbour = `apiVersion: v1
kind: Secret
metadata: {name: neighbour}
stringData: {neighbours-file: text}
---
apiVersion: v1
kind: Pod
metadata: {name: neighbour}
spec:
  nodeName: w1
  containers: [{name: pause, image: "lab.invalid/pause:1", volumeMounts: [{name: secret, mountPath: /secret}]}]
  volumes: [{name: secret, secret: {secretName: neighbour}}]
`

// inAgent runs a command in the agent's container, with its mounts, user and capabilities.
// The image has no tools, so they are the node's own, by way of its loader and libraries in /opt.
func (f *agentFleet) inAgent(n *lab.Node, tool string, args ...string) lab.Result {
	n.Shell(`mkdir -p /opt/tools; ldd /usr/bin/` + tool + ` | grep -o '/lib[^ ]*' | xargs cp -Ln -t /opt/tools
		cp -Ln /lib*/ld-linux-* /opt/tools/loader`).WantExit(0)
	pod := f.cluster.Kubectl("-n", "kubeadm-finalize", "get", "pods", "--field-selector=spec.nodeName="+n.Name, "-o", "name")
	return f.cluster.TryKubectl(slices.Concat([]string{"-n", "kubeadm-finalize", "exec", pod, "--",
		"/host/opt/tools/loader", "--library-path", "/host/opt/tools", "/host/usr/bin/" + tool}, args)...)
}

// TestWhatTheAgentCannotDo holds the real pod to what docs/agent.md says of it.
func TestWhatTheAgentCannotDo(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	f := newAgentFleet(t, cluster, 1)
	worker := f.workers[0]
	worker.Write("/etc/kubeadm-finalize/token", []byte(lab.Token), 0o600)
	cluster.Kubectl("apply", "-k", f.manifests+"/base")
	f.waitFor(map[string]string{"cp": "unknown", worker.Name: "healthy"})
	if status := f.cp.Finalize("cluster", "status", asAdministrator); strings.Contains(status.Stdout, "NotChecked") {
		t.Error("the agent does not see all that it needs")
	}
	// This one comes later, so its mounts reach the agent by propagation.
	cluster.Apply(neighbour)
	cluster.Kubectl("wait", "--for=condition=Ready", "--timeout=3m", "pod/neighbour")

	socketsOrSecret := []string{"(", "-type", "s", "-o", "-name", "neighbours-file", ")", "-print"}
	worker.Exec(append([]string{"find", "/var/lib/kubelet"}, socketsOrSecret...)...).WantOutput("neighbours-file", "pod-resources/kubelet.sock")
	onDisk := []string{"/host", "-path", "/host/proc", "-prune", "-o"}
	if found := f.inAgent(worker, "find", append(onDisk, socketsOrSecret...)...); found.Stdout != "" {
		t.Errorf("the agent sees:\n%s", found.Stdout)
	}
	f.inAgent(worker, "find", append(onDisk, "-name", "kubelet.conf", "-print")...).WantOutput("/host" + lab.KubeletConf)
	if found := f.inAgent(worker, "find", append(onDisk, "!", "-type", "l", "-writable", "-print")...); found.Stdout != "" {
		t.Errorf("the agent may write to:\n%s", found.Stdout)
	}
	f.inAgent(worker, "touch", "/host"+lab.KubeletConf).WantExit(1).WantOutput("Read-only file system")
	for _, path := range []string{"/etc/passwd", "/etc/kubeadm-finalize/token", "/proc/sys/fs/file-max", "/run/systemd/private", "/run/containerd"} {
		worker.Must("stat", path)
		f.inAgent(worker, "stat", "/host"+path).WantExit(1).WantOutput("No such file")
	}
	f.inAgent(worker, "stat", "/host/proc/1/root/etc").WantExit(1).WantOutput("Permission denied")
	f.inAgent(worker, "stat", "/var/run/secrets").WantExit(1).WantOutput("No such file")

	t.Log("the agent cannot try new flags, so it does not call the node healthy; nor does it if it cannot see the kubelet")
	worker.Write(extraArgsFile, []byte("KUBELET_EXTRA_ARGS=--network-plugin=cni\n"), 0o644)
	f.checkNow(worker)
	f.waitFor(map[string]string{worker.Name: "unknown"})
	f.cp.Finalize("cluster", "status", asAdministrator, worker.Name).WantOutput("NotChecked", "on the node:  kubeadm-finalize status")
	worker.Finalize("status").WantExit(2).WantOutput("NextStartFails", "does not support the flag --network-plugin")
	worker.Remove(extraArgsFile)
	f.checkNow(worker)
	f.waitFor(map[string]string{worker.Name: "healthy"})
	f.cp.Write(f.manifests+"/base/kustomization.yaml", shippedFile(t, "manifests/base/kustomization.yaml"), 0o644)
	cluster.Kubectl("apply", "-k", f.manifests+"/repair")
	f.waitFor(map[string]string{worker.Name: "unknown"})
	f.cp.Finalize("cluster", "status", asAdministrator, worker.Name).WantOutput("NotChecked", "/opt/bin/kubelet can be run only on the node itself")

	for request, want := range map[string]string{
		"update leases/kubeadm-finalize-repair-9": "yes",
		"update leases/kubeadm-finalize-halt":     "no",
		"delete leases/kubeadm-finalize-halt":     "no",
		"get secrets":                             "no",
	} {
		answer := cluster.TryKubectl(append([]string{"-n", "kubeadm-finalize", "--as=system:serviceaccount:kubeadm-finalize:kubeadm-finalize-agent",
			"auth", "can-i"}, strings.Fields(request)...)...)
		if strings.TrimSpace(answer.Stdout) != want {
			t.Errorf("want %q from %v", want, answer)
		}
	}
}

func TestNoReportingAgentRunsBesideTheClustersKeys(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	f := newAgentFleet(t, cluster, 1)
	worker := f.workers[0]
	wantStopped := func(n *lab.Node, key string) {
		t.Helper()
		lab.Eventually(t, 3*time.Minute, func() error {
			if log := f.agentLog(n); !strings.Contains(log, "could read "+key) || n.Exec("pgrep", "-f", "^/kubeadm-finalize agent").Exit == 0 {
				time.Sleep(time.Second)
				return fmt.Errorf("the agent on %s has not stopped over %s:\n%s", n.Name, key, log)
			}
			return nil
		})
	}
	cluster.Kubectl("apply", "-k", f.manifests+"/base")
	f.waitFor(map[string]string{"cp": "unknown", worker.Name: "healthy"})
	if nodes := cluster.Kubectl("-n", "kubeadm-finalize", "get", "pods", "-o", "jsonpath={..nodeName}"); nodes != worker.Name {
		t.Errorf("there are agents on %q", nodes)
	}

	cluster.Kubectl("label", "node", "cp", "node-role.kubernetes.io/control-plane-")
	worker.Write(clusterPKI+"ca.key", f.cp.Read(clusterPKI+"ca.key"), 0o600)
	wantStopped(f.cp, "/etc/kubernetes/admin.conf")
	wantStopped(worker, clusterPKI+"ca.key")
	f.waitFor(map[string]string{"cp": "unknown"})
}
