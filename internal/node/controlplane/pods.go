package controlplane

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// Component is a static pod that reads some of the certificates.
type Component struct {
	Name string
	// Kubeconfig is the certificate with which it holds a leader Lease of its own name, if it does.
	Kubeconfig   string
	certificates []string
}

// The components.
var (
	Etcd      = Component{Name: constants.Etcd, certificates: []string{etcdServer, etcdPeer}}
	APIServer = Component{Name: constants.KubeAPIServer, certificates: []string{
		constants.APIServerCertAndKeyBaseName, constants.APIServerEtcdClientCertAndKeyBaseName,
		constants.APIServerKubeletClientCertAndKeyBaseName, constants.FrontProxyClientCertAndKeyBaseName,
	}}
	// Components has each after those that it needs.
	Components = []Component{
		Etcd, APIServer,
		{Name: constants.KubeControllerManager, Kubeconfig: constants.ControllerManagerKubeConfigFileName},
		{Name: constants.KubeScheduler, Kubeconfig: constants.SchedulerKubeConfigFileName},
	}
)

const etcdServer, etcdPeer = "etcd-server", "etcd-peer"

// reloadsSince is the first API server that the lab has shown to reload all four of its leaves.
var reloadsSince = version.MajorMinor(1, 34)

// Pod is a component as this node runs it.
type Pod struct {
	Component
	Command Command
	// Version is that of the image's tag, or nil.
	Version *version.Version
	// Grace is how long the kubelet would give it to shut down.
	Grace time.Duration
	// Manifest is the path of its manifest.
	Manifest string

	// mounts maps a path in the container to the path on the node that is mounted there.
	mounts map[string]string
}

// ReadPod reads the component's manifest in the kubelet's static pod directory. The error is
// fs.ErrNotExist if the node does not run the component as a static pod.
func (c Component) ReadPod(root hostfs.Root, dir string) (Pod, error) {
	path := constants.GetStaticPodFilepath(c.Name, dir)
	pod := Pod{Component: c, Manifest: path, mounts: map[string]string{}}
	data, err := root.ReadFile(path)
	if err != nil {
		return pod, err
	}
	// Decoding a whole Pod would cost every healthy run a millisecond for each manifest.
	var manifest struct {
		Spec struct {
			TerminationGracePeriodSeconds *int64
			Containers                    []struct {
				Image         string
				Command, Args []string
				VolumeMounts  []struct{ Name, MountPath, SubPath string }
			}
			Volumes []struct {
				Name     string
				HostPath *struct{ Path string }
			}
		}
	}
	if err := yamllimit.Check(data); err != nil {
		return pod, hostfs.PathError("read", path, err)
	}
	if err := yaml.Unmarshal(data, &manifest); err != nil {
		return pod, fmt.Errorf("%s %w", path, yamllimit.Redact(err))
	}
	if len(manifest.Spec.Containers) == 0 || len(manifest.Spec.Containers[0].Command) == 0 {
		return pod, fmt.Errorf("%s names no command", path)
	}
	container := manifest.Spec.Containers[0]
	pod.Command = slices.Concat(container.Command, container.Args)
	for _, mount := range container.VolumeMounts {
		for _, volume := range manifest.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				pod.mounts[filepath.Clean(mount.MountPath)] = filepath.Join(volume.HostPath.Path, mount.SubPath)
			}
		}
	}
	pod.Grace = time.Duration(ptr.Deref(manifest.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	tagged, _, _ := strings.Cut(container.Image, "@")
	pod.Version, _ = version.ParseGeneric(tagged[strings.LastIndex(tagged, ":")+1:]) // an image need not have such a tag
	return pod, nil
}

// ReadPods reads the components that the node runs as static pods. The error is about the manifests that could not be read.
func ReadPods(root hostfs.Root, dir string) (pods []Pod, err error) {
	if dir == "" {
		return nil, nil
	}
	for _, component := range Components {
		if pod, readErr := component.ReadPod(root, dir); readErr == nil {
			pods = append(pods, pod)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return pods, err
}

// Reloads reports whether the pod takes up renewed certificates while it runs. etcd reads them at each handshake.
func (p Pod) Reloads() bool {
	return p.Name == constants.Etcd || p.Name == constants.KubeAPIServer && p.Version != nil && p.Version.AtLeast(reloadsSince)
}

// ReadsOnce reports whether path is a CA file that the pod reads only when it starts.
func (p Pod) ReadsOnce(path string) bool {
	return slices.ContainsFunc(append([]string{"kubelet-certificate-authority", "root-ca-file"}, etcdTrustFlags...),
		func(flag string) bool { return p.Command.Flag(flag) == path })
}

// Dependencies lists the files in pkiDir, and the kubeconfigs, that the pod names. kubeadm mounts each at its own path.
func (p Pod) Dependencies(root hostfs.Root, pkiDir string) (files []Dependency) {
	for _, arg := range p.Command {
		_, path, _ := strings.Cut(arg, "=")
		if slices.Contains([]string{".crt", ".key", ".pub"}, filepath.Ext(path)) && strings.HasPrefix(path, pkiDir+"/") ||
			filepath.Ext(path) == ".conf" && filepath.Dir(path) == constants.KubernetesDir {
			_, err := root.Stat(path)
			files = append(files, Dependency{path, p.Name, errors.Is(err, fs.ErrNotExist)})
		}
	}
	return files
}

// Dependency is a file of the PKI without which a static pod does not start.
type Dependency struct {
	Path, Pod string
	Missing   bool
}

// Dependencies lists those of all the pods, each once.
func Dependencies(root hostfs.Root, pods []Pod, pkiDir string) (files []Dependency) {
	for _, pod := range pods {
		for _, file := range pod.Dependencies(root, pkiDir) {
			if !slices.ContainsFunc(files, func(known Dependency) bool { return known.Path == file.Path }) {
				files = append(files, file)
			}
		}
	}
	return files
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
	return p.Kubeconfig != "" && kube.Elects(p.Command)
}

// SignsNothing reports whether this node's controller manager has been told to sign no client
// certificates, which is how kubeadm sets it up for an external CA.
func SignsNothing(root hostfs.Root, dir string) bool {
	// Without a manifest to tell, a CSR that nothing signs still shows it.
	pod, _ := Component{Name: constants.KubeControllerManager}.ReadPod(root, dir)
	return slices.Contains(pod.Command, "--cluster-signing-key-file=") && pod.Command.Flag("cluster-signing-kubelet-client-key-file") == ""
}
