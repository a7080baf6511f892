//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func renderChart(t *testing.T, values string) *exec.Cmd {
	return exec.Command(helm(t), "template", "--namespace=kubeadm-finalize", "--set="+values, lab.Repository("manifests/chart"))
}

func TestTheChartEqualsTheManifests(t *testing.T) {
	cp := lab.Shared(t).ControlPlane(t)
	manifests := copyManifests(cp)
	for overlay, values := range map[string]string{"base": "repair.enabled=false", "repair": "repair.enabled=true"} {
		rendered, err := renderChart(t, values).Output()
		insist(t, err)
		want := objectsIn(t, []byte(cp.Must("kubectl", "kustomize", manifests+"/"+overlay)))
		delete(want, "Namespace") // Helm makes that itself
		if difference := diff.Diff(want, objectsIn(t, rendered)); difference != "" || len(want) == 0 {
			t.Errorf("the chart differs from the %d objects of %s:\n%s", len(want), overlay, difference)
		}
	}
}

// objectsIn decodes manifests by their kind, and sorts the lists whose order means nothing.
func objectsIn(t *testing.T, manifests []byte) map[string]runtime.Object {
	objects := map[string]runtime.Object{}
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var document runtime.RawExtension
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		insist(t, err)
		object, kind, err := scheme.Codecs.UniversalDeserializer().Decode(document.Raw, nil, nil)
		insist(t, err)
		if daemons, ok := object.(*appsv1.DaemonSet); ok {
			pod := daemons.Spec.Template.Spec
			slices.SortFunc(pod.Volumes, func(a, b corev1.Volume) int { return cmp.Compare(a.Name, b.Name) })
			slices.SortFunc(pod.Containers[0].VolumeMounts, func(a, b corev1.VolumeMount) int { return cmp.Compare(a.MountPath, b.MountPath) })
		}
		objects[kind.Kind] = object
	}
}

func TestTheChartLetsAgentsUpdateEachTurn(t *testing.T) {
	rendered, err := renderChart(t, "repair.enabled=true,repair.maxConcurrent=12").Output()
	insist(t, err)
	names := objectsIn(t, rendered)["Role"].(*rbacv1.Role).Rules[1].ResourceNames
	if len(names) != 12 || names[11] != "kubeadm-finalize-repair-11" {
		t.Errorf("the Role names %q", names)
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	for values, complaint := range map[string]string{
		"repair.enable=true":        "'enable' not allowed",
		"repair.enabled=yes":        "/repair/enabled",
		"repair.maxConcurrent=0":    "/repair/maxConcurrent",
		"repair.maxConcurrent=1001": "/repair/maxConcurrent",
		"hiddenPaths={pods}":        "/hiddenPaths/0",
		"metrics.port=70000":        "/metrics/port",
		"extraHostPaths={/}":        "/extraHostPaths/0",
		"extraHostPaths={data}":     "/extraHostPaths/0",
	} {
		if out, err := renderChart(t, values).CombinedOutput(); err == nil || !strings.Contains(string(out), complaint) {
			t.Errorf("%s: want %q, got %v:\n%s", values, complaint, err, out)
		}
	}
}

func TestOnlyAnImageFromARegistryIsPulled(t *testing.T) {
	wantImage := func(manifests []byte, want string) {
		t.Helper()
		agent := objectsIn(t, manifests)["DaemonSet"].(*appsv1.DaemonSet).Spec.Template.Spec.Containers[0]
		if got := agent.Image + " " + string(agent.ImagePullPolicy); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for values, want := range map[string]string{
		"repair.enabled=false":                        "localhost/kubeadm-finalize:dev Never",
		"image.pullPolicy=Always":                     "localhost/kubeadm-finalize:dev Never",
		"image.repository=images.example.com/example": "images.example.com/example:dev IfNotPresent",
	} {
		rendered, err := renderChart(t, values).Output()
		insist(t, err)
		wantImage(rendered, want)
	}

	cp := lab.Shared(t).ControlPlane(t)
	copyManifests(cp)
	_, example, _ := strings.Cut(string(shippedFile(t, "docs/fleet.md")), "```yaml\nresources:")
	example, _, _ = strings.Cut(example, "```")
	cp.Write("/root/kustomization.yaml", []byte("resources:"+example), 0o644)
	wantImage([]byte(cp.Must("kubectl", "kustomize", "/root")), "images.example.com/kubeadm-finalize:v1 IfNotPresent")
}
