package launch

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func stock(change func(*Settings)) Kubelet {
	settings := Settings{
		Rotation: true, RotationSource: kubeadmConfig, CertDir: "/var/lib/kubelet/pki",
		Kubeconfig: "/etc/kubernetes/kubelet.conf", BootstrapKubeconfig: "/etc/kubernetes/bootstrap-kubelet.conf",
	}
	change(&settings)
	return Kubelet{Settings: settings}
}

func TestLayouts(t *testing.T) {
	named := func(s *Settings, name string) { s.NodeName, s.NodeNameOverridden = name, true }
	unset := func(s *Settings) { s.Rotation, s.RotationSource = false, "default" }
	layouts := map[string]Kubelet{
		"deb": {Settings: stock(func(s *Settings) { s.NodeName = "node-1" }).Settings, Hostname: "Node-1"},
		"rpm": stock(func(s *Settings) {
			s.CloudProvider, s.ContainerRuntime = "external", "unix:///run/crio/crio.sock"
			s.ClientCAFile, s.StaticPodPath = "/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/manifests"
		}),
		"kubeadm-1.9": stock(func(s *Settings) {
			s.RotationSource = "--rotate-certificates=true in /etc/systemd/system/kubelet.service.d/10-kubeadm.conf"
		}),
		"kubespray": stock(func(s *Settings) {
			unset(s)
			named(s, "node7")
			s.ClientCAFile = "/etc/kubernetes/ssl/ca.crt"
		}),
		"kind":        stock(func(s *Settings) { named(s, "kind-worker") }),
		"minikube":    stock(func(s *Settings) { named(s, "minikube") }),
		"cluster-api": stock(func(s *Settings) { s.ServerTLSBootstrap = true }),
		"kops": stock(func(s *Settings) {
			unset(s)
			named(s, "i-0123")
			s.Kubeconfig, s.BootstrapKubeconfig, s.ServingCertFile = "/var/lib/kubelet/kubeconfig", "", "/srv/kubernetes/kubelet-server.crt"
		}),
		"metalk8s": stock(func(s *Settings) {
			named(s, "bootstrap")
			s.Rotation, s.BootstrapKubeconfig = false, ""
		}),
		"eks": stock(func(s *Settings) {
			unset(s)
			s.Kubeconfig, s.BootstrapKubeconfig, s.CloudProvider = "/var/lib/kubelet/kubeconfig", "", "external"
			s.ServerTLSBootstrap, s.ContainerRuntime = true, "unix:///run/containerd/containerd.sock"
		}),
		"k3s":      {ManagedBy: "k3s"},
		"rke2":     {ManagedBy: "RKE2"},
		"microk8s": {ManagedBy: "microk8s"},
		"k0s":      {ManagedBy: "k0s"},
		"talos":    {ManagedBy: "Talos"},
	}
	archives, err := filepath.Glob("testdata/layouts/*.txtar")
	if err != nil || len(archives) != len(layouts) {
		t.Fatalf("%d layouts are expected, and %d are there (%v)", len(layouts), len(archives), err)
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".txtar")
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(layouts[name], mustRead(t, layout(t, name, nil)), cmp.AllowUnexported(Kubelet{}, invocation{})); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}

func BenchmarkReadFromFiles(b *testing.B) {
	root := layout(b, "deb", nil)
	for b.Loop() {
		mustRead(b, root)
	}
}
