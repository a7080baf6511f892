package controlplane

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
)

const maxManifests = 1000

// manifest has only the fields of a Pod that we need. Decoding a complete Pod would add a millisecond to every run.
type manifest struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		HostNetwork                   bool
		RestartPolicy                 corev1.RestartPolicy
		TerminationGracePeriodSeconds *int64
		Containers                    []container
		Volumes                       []struct {
			Name     string
			HostPath *struct{ Path string }
		}
	}
}

type container struct {
	Name, Image   string
	Command, Args []string
	Env           []struct{ Name, Value string }
	VolumeMounts  []struct{ Name, MountPath, SubPath string }
	// These are decoded only when a pod's health is checked.
	Ports, ReadinessProbe, LivenessProbe json.RawMessage
}

// probe returns the request with which the kubelet checks the container, or nil if there is none that we can send.
func (c container) probe() *corev1.HTTPGetAction {
	var ports []corev1.ContainerPort
	_ = json.Unmarshal(c.Ports, &ports) // the kubelet refuses a damaged manifest, and the pod is then found not to run
	for _, text := range []json.RawMessage{c.ReadinessProbe, c.LivenessProbe} {
		var probe corev1.Probe
		if json.Unmarshal(text, &probe) != nil || probe.HTTPGet == nil || len(probe.HTTPGet.HTTPHeaders) > 0 {
			continue
		}
		if at := slices.IndexFunc(ports, func(port corev1.ContainerPort) bool { return port.Name != "" && port.Name == probe.HTTPGet.Port.StrVal }); at >= 0 {
			probe.HTTPGet.Port = intstr.FromInt32(ports[at].ContainerPort)
		}
		return probe.HTTPGet
	}
	return nil
}

// ProbeURL returns the URL of the pod's readiness or liveness probe, or "" unless it is an HTTP request to the node's
// own network. nodeIP, which may be "", is used for a probe that names no host.
func (p Pod) ProbeURL(nodeIP string) string {
	probe := p.spec.probe()
	if probe == nil || !p.hostNetwork || cmp.Or(probe.Host, nodeIP) == "" {
		return ""
	}
	scheme := strings.ToLower(string(cmp.Or(probe.Scheme, corev1.URISchemeHTTP)))
	return scheme + "://" + net.JoinHostPort(cmp.Or(probe.Host, nodeIP), probe.Port.String()) + "/" + strings.TrimPrefix(probe.Path, "/")
}

func readManifest(root hostfs.Root, path string) (m manifest, err error) {
	data, err := root.ReadFile(path)
	if err != nil {
		return m, err
	}
	if err := yamllimit.Check(data); err != nil {
		return m, hostfs.PathError("read", path, err)
	}
	if err := yaml.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("%s %w", path, yamllimit.Redact(err))
	}
	return m, nil
}

// ReadPod reads the component's manifest in the kubelet's static pod directory. The error is
// fs.ErrNotExist if the node does not run the component as a static pod.
func (c Component) ReadPod(root hostfs.Root, dir string) (Pod, error) {
	pod := Pod{Component: c, Manifest: constants.GetStaticPodFilepath(c.Name, dir)}
	m, err := readManifest(root, pod.Manifest)
	if err != nil {
		return pod, err
	}
	if len(m.Spec.Containers) == 0 || len(m.Spec.Containers[0].Command) == 0 {
		return pod, fmt.Errorf("%s does not specify a command", pod.Manifest)
	}
	return m.pod(c, pod.Manifest, m.Spec.Containers[0]), nil
}

func (m manifest) object() types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(m.Metadata.Namespace, metav1.NamespaceDefault), Name: m.Metadata.Name}
}

func (m manifest) pod(component Component, path string, c container) Pod {
	pod := Pod{
		Component: component, Manifest: path, Container: c.Name, Command: slices.Concat(c.Command, c.Args), mounts: map[string]string{}, variables: map[string]string{},
		Grace:  time.Duration(ptr.Deref(m.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second,
		Object: m.object(), spec: c, hostNetwork: m.Spec.HostNetwork,
	}
	if delay, err := time.ParseDuration(pod.Command.Flag("shutdown-delay-duration")); err == nil {
		pod.ShutdownDelay = max(delay, 0)
		pod.Grace += pod.ShutdownDelay
	}
	for _, variable := range c.Env {
		pod.variables[variable.Name] = variable.Value
	}
	for _, mount := range c.VolumeMounts {
		for _, volume := range m.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				pod.mounts[filepath.Clean(mount.MountPath)] = filepath.Join(volume.HostPath.Path, mount.SubPath)
			}
		}
	}
	tagged, _, _ := strings.Cut(c.Image, "@")
	pod.Version, _ = version.ParseGeneric(tagged[strings.LastIndex(tagged, ":")+1:]) // the tag may not be a version
	return pod
}

// ReadPods reads the components that the node runs as static pods. The error lists the manifests that could not be
// read.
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

// ReadAddOns returns each container of the static pods that kubeadm did not create, such as kube-vip. Each is named
// "POD/CONTAINER". It skips pods that the kubelet would not restart. The error lists the files that could not be read.
func ReadAddOns(root hostfs.Root, dir string) (pods []Pod, err error) {
	paths, err := manifestPaths(root, dir)
	for _, path := range paths {
		if isComponent(strings.TrimSuffix(filepath.Base(path), ".yaml")) {
			continue
		}
		m, readErr := readManifest(root, path)
		if err = errors.Join(err, readErr); readErr != nil || isComponent(m.Metadata.Name) || cmp.Or(m.Spec.RestartPolicy, corev1.RestartPolicyAlways) != corev1.RestartPolicyAlways {
			continue
		}
		for _, c := range m.Spec.Containers {
			name := m.Metadata.Name + "/" + c.Name
			if !slices.ContainsFunc(pods, func(known Pod) bool { return known.Name == name }) {
				pods = append(pods, m.pod(Component{Name: name}, path, c))
			}
		}
	}
	return pods, err
}

// manifestPaths lists the files that the kubelet reads as manifests: all that are not hidden, whatever their extension.
func manifestPaths(root hostfs.Root, dir string) (paths []string, err error) {
	if info, err := root.Stat(dir); dir == "" || err != nil || !info.IsDir() {
		return nil, nil
	}
	entries, err := root.ReadDir(dir, maxManifests)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// Duplicate is a pod that several manifests define. The kubelet runs only one of them.
type Duplicate struct {
	Pod       string
	Manifests []string
}

// FindDuplicates looks for pods that several files in the kubelet's static pod directory define. The error lists the
// files that are named like manifests, but cannot be read.
func FindDuplicates(root hostfs.Root, dir string) (duplicates []Duplicate, err error) {
	paths, err := manifestPaths(root, dir)
	files := map[string][]string{}
	for _, path := range paths {
		m, readErr := readManifest(root, path)
		if readErr == nil && m.Metadata.Name != "" {
			files[m.object().String()] = append(files[m.object().String()], path)
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
			err = errors.Join(err, readErr)
		}
	}
	for _, pod := range slices.Sorted(maps.Keys(files)) {
		if len(files[pod]) > 1 {
			duplicates = append(duplicates, Duplicate{pod, files[pod]})
		}
	}
	return duplicates, err
}

func isComponent(name string) bool {
	return slices.ContainsFunc(Components, func(c Component) bool { return c.Name == name })
}

// SetFlag returns the edit that changes the value of one of the pod's flags. It preserves the rest of the manifest,
// including comments and layout.
func (p Pod) SetFlag(root hostfs.Root, name, value string) (change.Edit, error) {
	edit, err := change.Replace(root, p.Manifest, nil, 0o600)
	present := []byte("--" + name + "=" + p.Command.Flag(name))
	if err == nil && !bytes.Contains(edit.Before.Data, present) {
		err = fmt.Errorf("%s does not contain --%s in the form that kubeadm writes", p.Manifest, name)
	}
	edit.After.Data = bytes.ReplaceAll(edit.Before.Data, present, []byte("--"+name+"="+value))
	return edit, err
}
