package controlplane

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/yamllimit"
)

// Component is a static pod that must be restarted to use a renewed certificate.
type Component struct {
	Name string
	// Kubeconfig is the certificate with which it holds a leader Lease of its own name, if it does.
	Kubeconfig   string
	certificates []string
}

// Components leaves out etcd, which reads its certificates at each handshake and whose restart can
// cost a quorum. The API server reloads most of its own, but not its loopback one, which also lasts a year.
var Components = []Component{
	{Name: constants.KubeAPIServer, certificates: []string{"apiserver", "apiserver-etcd-client", "apiserver-kubelet-client", "front-proxy-client"}},
	{Name: constants.KubeControllerManager, Kubeconfig: constants.ControllerManagerKubeConfigFileName},
	{Name: constants.KubeScheduler, Kubeconfig: constants.SchedulerKubeConfigFileName},
}

// Pod is a component as this node runs it.
type Pod struct {
	Component
	Command []string
}

// ReadPods returns the components that have a readable manifest in the kubelet's static pod folder.
func ReadPods(root hostfs.Root, dir string) []Pod {
	var pods []Pod
	for _, component := range Components {
		if command := readCommand(root, constants.GetStaticPodFilepath(component.Name, dir)); command != nil {
			pods = append(pods, Pod{component, command})
		}
	}
	return pods
}

func readCommand(root hostfs.Root, path string) []string {
	data, err := root.ReadFile(path)
	var pod corev1.Pod
	if err != nil || yamllimit.Check(data) != nil || yaml.Unmarshal(data, &pod) != nil || len(pod.Spec.Containers) == 0 {
		return nil
	}
	return slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)
}

// Process returns the pod's running process, or nil.
func (p Pod) Process(root hostfs.Root) *launch.Process { return launch.FindCommand(root, p.Command) }

// Outdated returns the pod's process if one of its certificates was written after it started.
func (p Pod) Outdated(root hostfs.Root, inventory Inventory, now time.Time) *launch.Process {
	process := p.Process(root)
	if process == nil || !slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool {
		its := leaf.Name == p.Kubeconfig || slices.Contains(p.certificates, leaf.Name)
		return its && leaf.WrittenAt.After(process.StartedAt) && !leaf.WrittenAt.After(now)
	}) {
		return nil
	}
	return process
}

// Elects reports whether the pod keeps a leader Lease.
func (p Pod) Elects() bool {
	return p.Kubeconfig != "" && !slices.Contains(p.Command, "--leader-elect=false")
}

// SignsNothing reports whether this node's controller manager has been told to sign no client
// certificates, which is how kubeadm sets it up for an external CA.
func SignsNothing(root hostfs.Root, dir string) bool {
	command := readCommand(root, constants.GetStaticPodFilepath(constants.KubeControllerManager, dir))
	return slices.Contains(command, "--cluster-signing-key-file=") && !slices.ContainsFunc(command, func(arg string) bool {
		file, ok := strings.CutPrefix(arg, "--cluster-signing-kubelet-client-key-file=")
		return ok && file != ""
	})
}
