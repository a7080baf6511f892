package staticpod

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func nodeAt(name, address string, labels ...string) runtime.Object {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}},
	}
	for _, label := range labels {
		node.Labels[label] = ""
	}
	return node
}

func mirrorPod(name, node, address string) runtime.Object {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name, Labels: map[string]string{"component": "kube-apiserver", "tier": "control-plane"}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Command: []string{"--advertise-address=" + address}}}},
	}
}

//nolint:staticcheck // the API servers still write this deprecated type
func running(address string) runtime.Object {
	return &corev1.Endpoints{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes"},
		Subsets:    []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: "127.0.0.1"}, {IP: address}}, Ports: []corev1.EndpointPort{{Port: 6443}}}},
	}
}

func TestWhoIsAControlPlane(t *testing.T) {
	const cp2, noNode = "cp2 https://127.0.0.2:6443", " without a Node"
	labelled, unlabelled, pod := nodeAt("cp2", "127.0.0.2", roleLabels[0]), nodeAt("cp2", "127.0.0.2"), mirrorPod("kube-apiserver-cp2", "cp2", "127.0.0.2")
	// This worker claims the address of cp2, and has many mirror pods, of which one has the name of cp2's.
	worker := []runtime.Object{nodeAt("w1", "127.0.0.2"), mirrorPod("kube-apiserver-cp2", "w1", "127.0.0.1")}
	for i := range 100 {
		worker = append(worker, mirrorPod(fmt.Sprint("a", i), "w1", "127.0.0.9"))
	}
	for name, test := range map[string]struct {
		objects []runtime.Object
		etcd    []StackedMember
		want    []string
	}{
		"all sources agree":                 {[]runtime.Object{labelled, pod, running("127.0.0.2")}, []StackedMember{{"cp2", "127.0.0.2"}}, []string{cp2}},
		"only the label":                    {[]runtime.Object{labelled, pod}, nil, []string{cp2}},
		"only the label from before 1.20":   {[]runtime.Object{nodeAt("cp2", "127.0.0.2", roleLabels[1]), pod}, nil, []string{cp2}},
		"only etcd":                         {[]runtime.Object{unlabelled, pod}, []StackedMember{{"cp2", "127.0.0.2"}}, []string{cp2}},
		"only the endpoint":                 {[]runtime.Object{unlabelled, running("127.0.0.2")}, nil, []string{"127.0.0.2 https://127.0.0.2:6443" + noNode}},
		"its Node is deleted":               {nil, []StackedMember{{"cp2", "127.0.0.2"}}, []string{cp2 + noNode}},
		"its etcd member has not started":   {nil, []StackedMember{{"", "127.0.0.2"}}, []string{"127.0.0.2 https://127.0.0.2:6443" + noNode}},
		"its etcd member has another name":  {[]runtime.Object{labelled, pod}, []StackedMember{{"second", "127.0.0.2"}}, []string{cp2}},
		"a worker's pods add no member":     {worker, nil, nil},
		"a worker hides no missing pod":     {append([]runtime.Object{labelled}, worker...), nil, []string{cp2}},
		"a worker replaces no deleted Node": {worker, []StackedMember{{"cp2", "127.0.0.2"}}, []string{cp2 + noNode}},
	} {
		t.Run(name, func(t *testing.T) {
			// This node has lost its label too.
			cluster := fake.NewSimpleClientset(append([]runtime.Object{nodeAt("cp1", "127.0.0.1")}, test.objects...)...)
			members, err := Members(t.Context(), cluster, "cp1", test.etcd)
			var got []string
			for _, member := range members {
				got = append(got, member.Name+" "+member.URL+map[bool]string{false: noNode}[member.HasNode])
			}
			want := append([]string{"cp1 https://127.0.0.1:6443"}, test.want...)
			if err != nil || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func TestASourceThatCannotBeReadIsAnError(t *testing.T) {
	for _, request := range [][2]string{{"list", "nodes"}, {"get", "nodes"}, {"list", "pods"}, {"get", "endpoints"}} {
		cluster, slow := fake.NewSimpleClientset(nodeAt("cp1", "127.0.0.1")), errors.New("request timed out")
		cluster.PrependReactor(request[0], request[1], func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, slow })
		if _, err := Members(t.Context(), cluster, "cp1", nil); !errors.Is(err, slow) {
			t.Errorf("%v: got %v", request, err)
		}
	}
}
