package controlplane

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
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

// ReadPod reads the component's manifest in the kubelet's static pod directory. The error is
// fs.ErrNotExist if the node does not run the component as a static pod.
func (c Component) ReadPod(root hostfs.Root, dir string) (Pod, error) {
	command, err := readCommand(root, constants.GetStaticPodFilepath(c.Name, dir))
	return Pod{c, command}, err
}

func readCommand(root hostfs.Root, path string) ([]string, error) {
	data, err := root.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// Decoding a whole Pod would cost every healthy run a millisecond for each manifest.
	var pod struct {
		Spec struct {
			Containers []struct{ Command, Args []string }
		}
	}
	if err := yamllimit.Check(data); err != nil {
		return nil, hostfs.PathError("read", path, err)
	}
	if err := yaml.Unmarshal(data, &pod); err != nil {
		return nil, fmt.Errorf("%s %w", path, yamllimit.Redact(err))
	}
	if len(pod.Spec.Containers) == 0 || len(pod.Spec.Containers[0].Command) == 0 {
		return nil, fmt.Errorf("%s names no command", path)
	}
	return slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args), nil
}

// Dependency is a file of the PKI without which a static pod does not start.
type Dependency struct {
	Path, Pod string
	Missing   bool
}

// Dependencies lists the files in pkiDir, and the kubeconfigs, that the manifests in dir name. kubeadm
// mounts each at its own path. The error is about the manifests that could not be read.
func Dependencies(root hostfs.Root, dir, pkiDir string) (files []Dependency, err error) {
	if dir == "" {
		return nil, nil
	}
	for _, pod := range []string{constants.Etcd, constants.KubeAPIServer, constants.KubeControllerManager, constants.KubeScheduler} {
		command, readErr := readCommand(root, constants.GetStaticPodFilepath(pod, dir))
		if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
		for _, arg := range command {
			_, path, _ := strings.Cut(arg, "=")
			credential := slices.Contains([]string{".crt", ".key", ".pub"}, filepath.Ext(path)) && strings.HasPrefix(path, pkiDir+"/") ||
				filepath.Ext(path) == ".conf" && filepath.Dir(path) == constants.KubernetesDir
			if credential && !slices.ContainsFunc(files, func(file Dependency) bool { return file.Path == path }) {
				_, statErr := root.Stat(path)
				files = append(files, Dependency{path, pod, errors.Is(statErr, fs.ErrNotExist)})
			}
		}
	}
	return files, err
}

// Reads reports whether the component loads the certificate.
func (c Component) Reads(leaf Certificate) bool {
	return leaf.Name == c.Kubeconfig || slices.Contains(c.certificates, leaf.Name)
}

// WrittenSince reports whether one of the component's certificates was written after startedAt.
// It ignores times in the future, which no restart could ever catch up with.
func (c Component) WrittenSince(inventory Inventory, startedAt, now time.Time) bool {
	return slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool {
		return c.Reads(leaf) && leaf.WrittenAt.After(startedAt) && !leaf.WrittenAt.After(now)
	})
}

// Elects reports whether the pod keeps a leader Lease.
func (p Pod) Elects() bool {
	return p.Kubeconfig != "" && !slices.Contains(p.Command, "--leader-elect=false")
}

// SignsNothing reports whether this node's controller manager has been told to sign no client
// certificates, which is how kubeadm sets it up for an external CA.
func SignsNothing(root hostfs.Root, dir string) bool {
	// Without a manifest to tell, a CSR that nothing signs still shows it.
	command, _ := readCommand(root, constants.GetStaticPodFilepath(constants.KubeControllerManager, dir))
	return slices.Contains(command, "--cluster-signing-key-file=") && !slices.ContainsFunc(command, func(arg string) bool {
		file, ok := strings.CutPrefix(arg, "--cluster-signing-kubelet-client-key-file=")
		return ok && file != ""
	})
}
