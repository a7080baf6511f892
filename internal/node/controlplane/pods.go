package controlplane

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// Component is a static pod that reads some of the certificates.
type Component struct {
	Name string
	// Kubeconfig names the kubeconfig with which the component holds its leader Lease, or is "". The Lease has the
	// component's name.
	Kubeconfig   string
	certificates []string
}

// The components.
var (
	Etcd      = Component{Name: constants.Etcd, certificates: []string{EtcdServer, EtcdPeer}}
	APIServer = Component{Name: constants.KubeAPIServer, certificates: []string{
		constants.APIServerCertAndKeyBaseName, constants.APIServerEtcdClientCertAndKeyBaseName,
		constants.APIServerKubeletClientCertAndKeyBaseName, constants.FrontProxyClientCertAndKeyBaseName,
	}}
	// Components lists each component after those that it depends on.
	Components = []Component{
		Etcd, APIServer,
		{Name: constants.KubeControllerManager, Kubeconfig: constants.ControllerManagerKubeConfigFileName},
		{Name: constants.KubeScheduler, Kubeconfig: constants.SchedulerKubeConfigFileName},
	}
)

// reloadsSince is the oldest API server version that the lab has shown to reload all four of its certificates.
var reloadsSince = version.MajorMinor(1, 34)

// Pod is a component as this node runs it.
type Pod struct {
	Component
	Command Command
	// Version is that of the image's tag, or nil.
	Version *version.Version
	// ShutdownDelay is how long an API server goes on serving after it is told to stop. Grace is how long the process may
	// take to exit: that delay, and then the pod's termination grace period.
	ShutdownDelay, Grace time.Duration
	// Manifest is the path of the pod's manifest. Container is the name of the container that this value describes.
	Manifest, Container string
	// Object is the name in the manifest. The kubelet appends the node's name to it.
	Object types.NamespacedName

	// mounts maps a path in the container to the path on the node that is mounted there.
	mounts      map[string]string
	variables   map[string]string // its environment variables
	spec        container
	hostNetwork bool
}

// Reloads reports whether the pod loads renewed certificates without a restart. etcd reads them at each TLS handshake.
func (p Pod) Reloads() bool {
	return p.Name == constants.Etcd || p.Name == constants.KubeAPIServer && p.Version != nil && p.Version.AtLeast(reloadsSince)
}

// IsAddOn reports whether the component is a container of a static pod that is not kubeadm's.
func (c Component) IsAddOn() bool { return strings.Contains(c.Name, "/") }

// Dependency is a certificate, key or kubeconfig that a static pod needs in order to start.
type Dependency struct {
	Path, Pod string
	Missing   bool
}

// Dependencies lists the files in pkiDir, and the kubeconfigs, that the pods name. kubeadm mounts each at its own path.
func Dependencies(root hostfs.Root, pods []Pod, pkiDir string) (files []Dependency) {
	for _, pod := range pods {
		for _, arg := range pod.Command {
			_, path, _ := strings.Cut(arg, "=")
			path = below(root, pkiDir, path)
			needed := slices.Contains([]string{".crt", ".key", ".pub"}, filepath.Ext(path)) && strings.HasPrefix(path, pkiDir+"/") ||
				filepath.Ext(path) == ".conf" && filepath.Dir(path) == constants.KubernetesDir
			if needed && !slices.ContainsFunc(files, func(known Dependency) bool { return known.Path == path }) {
				_, err := root.Stat(path)
				files = append(files, Dependency{path, pod.Name, errors.Is(err, fs.ErrNotExist)})
			}
		}
	}
	return files
}

// below returns the path as it is named below pkiDir, if it leads there through another name of that directory or of
// its etcd directory. Otherwise it returns the path unchanged.
func below(root hostfs.Root, pkiDir, path string) string {
	if !filepath.IsAbs(path) || strings.HasPrefix(path, pkiDir+"/") {
		return path
	}
	for _, dir := range []string{pkiDir, filepath.Join(pkiDir, constants.Etcd)} {
		if root.SameFile(filepath.Dir(path), dir) {
			return filepath.Join(dir, filepath.Base(path))
		}
	}
	return path
}

// Reads reports whether the component loads the certificate.
func (c Component) Reads(leaf Certificate) bool {
	return leaf.Name == c.Kubeconfig || slices.Contains(c.certificates, leaf.Name)
}

// WrittenSince reports whether one of the component's certificates was written after startedAt.
func (c Component) WrittenSince(inventory Inventory, startedAt, now time.Time) bool {
	return slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool {
		return c.Reads(leaf) && leaf.WrittenBetween(startedAt, now)
	})
}

// WrittenBetween reports whether the file was written after startedAt. It ignores a time in the future, which would
// otherwise cause a restart on every run.
func (c Certificate) WrittenBetween(startedAt, now time.Time) bool {
	return c.WrittenAt.After(startedAt) && !c.WrittenAt.After(now)
}

// Elects reports whether the pod takes part in leader election.
func (p Pod) Elects() bool {
	return p.Kubeconfig != "" && kube.Elects(p.Command)
}

// SignsNothing reports whether this node's controller manager has been told to sign no client
// certificates, which is how kubeadm sets it up for an external CA.
func SignsNothing(root hostfs.Root, dir string) bool {
	// If the manifest cannot be read, the problem still shows up later, as a CSR that is never signed.
	pod, _ := Component{Name: constants.KubeControllerManager}.ReadPod(root, dir)
	return slices.Contains(pod.Command, "--cluster-signing-key-file=") && pod.Command.Flag("cluster-signing-kubelet-client-key-file") == ""
}

// ReadLeader reads the component's leader Lease with the component's own kubeconfig.
func (c Component) ReadLeader(ctx context.Context, root hostfs.Root, now func() time.Time) (kube.Leader, error) {
	kubeconfig := ondisk.ReadKubeconfig(root, filepath.Join(constants.KubernetesDir, c.Kubeconfig))
	if kubeconfig.Err != nil {
		return kube.Leader{}, kubeconfig.Err
	}
	return kube.Ask(kubeconfig.Endpoint, kubeconfig.Identity(), now, func(client *kube.Client) (kube.Leader, error) {
		return kube.ReadLeader(ctx, client.API(), c.Name)
	})
}
