//go:build soak

package e2e

import (
	"os/exec"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// standaloneKubelet has a kubelet without a cluster run one pod, with a network of its own.
const standaloneKubelet = `
mkdir -p /var/lib/kubelet /etc/kubernetes/manifests
echo 'KUBELET_EXTRA_ARGS=--kubeconfig= --bootstrap-kubeconfig=' >/etc/default/kubelet
cat >/var/lib/kubelet/config.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupsPerQOS: false
staticPodPath: /etc/kubernetes/manifests
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
EOF
cat >/etc/kubernetes/manifests/sleeper.yaml <<EOF
apiVersion: v1
kind: Pod
metadata: {name: sleeper}
spec:
  containers:
  - {name: sleeper, image: "lab.invalid/pause:1", command: [sleep, "86400"], resources: {requests: {cpu: 100m}}}
EOF
systemctl restart kubelet
`

// TestVMHostsTheLab runs the lab's script on a machine with cgroup v2, whatever this one has.
func TestVMHostsTheLab(t *testing.T) {
	host := lab.Shared(t).EmptyNode(t, "vm1")
	host.Must("systemctl", "stop", "kubelet", "containerd")
	wantCgroupV2 := func(result lab.Result) { result.WantExit(0).WantOutput("cgroup2fs") }
	wantCgroupV2(host.Exec("stat", "-fc", "%T", "/sys/fs/cgroup"))

	// The machine borrows this one's /usr, and so has the same packages.
	files, err := exec.Command("tar", "-c", "-C", lab.Repository(""), "scripts/lab", "-C", "/", "var/lib/dpkg/status").Output()
	failOn(t, err)
	host.ExecWithInput(string(files), "tar", "-x", "-C", "/").WantExit(0)
	inner := func(args ...string) lab.Result {
		return host.Exec(append([]string{"env", "LAB_BIN=/opt/k8s", "/scripts/lab/lab"}, args...)...)
	}
	wantPod := func() {
		t.Helper()
		lab.Eventually(t, 10*time.Minute, func() error {
			time.Sleep(5 * time.Second)
			return inner("exec", "w1", "pgrep", "-fx", "sleep 86400").Err()
		})
	}

	inner("node", "w1").WantExit(0)
	wantCgroupV2(inner("exec", "w1", "stat", "-fc", "%T", "/sys/fs/cgroup"))
	inner("exec", "w1", "sh", "-ec", standaloneKubelet).WantExit(0)
	wantPod()

	inner("stop", "w1").WantExit(0)
	host.Exec("pgrep", "-fx", "sleep 86400").WantExit(1)
	inner("start", "w1").WantExit(0)
	wantPod()

	host.Must("test", "-d", "/sys/fs/cgroup/lab-w1")
	inner("down").WantExit(0)
	host.Must("test", "!", "-e", "/sys/fs/cgroup/lab-w1")
}
