package staticpod

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
)

// roleLabels mark a control-plane Node. Before 1.20, kubeadm set only the second. A kubelet is not allowed to set
// either.
var roleLabels = []string{constants.LabelNodeRoleControlPlane, "node-role.kubernetes.io/master"}

// Member is one machine of the control plane.
type Member struct {
	// Name is the name of its Node. If no Node is known, it is the name of its etcd member, or its address.
	Name string
	// HasNode is false if the machine's Node was deleted, or cannot be distinguished from a worker's.
	HasNode bool
	// URL is the address of its API server, or "" if the machine's address is unknown.
	URL string

	hosts []string // all of its addresses; the first is the most likely to be the advertised one
}

// StackedMember is a member of an etcd that runs on the control-plane nodes. kubeadm names it after its Node.
type StackedMember struct{ Name, Host string }

// Members returns the machines of the control plane: the node named self, each Node with the role label, each member of
// a stacked etcd, and each running API server. None of these sources is enough alone. A Node that its kubelet has
// registered again has no label, etcd may be external, and an API server that is down is not listed as an endpoint.
//
// A worker can create mirror pods and choose its Node's addresses, so neither makes a Node a member.
func Members(ctx context.Context, cluster kubernetes.Interface, self string, etcd []StackedMember) ([]Member, error) {
	list := memberList{cluster: cluster}
	for _, label := range roleLabels {
		var labelled []*corev1.Node
		err := kube.Each(ctx, kube.Labelled(cluster.CoreV1().Nodes().List, label), kube.All, func(node *corev1.Node) { labelled = append(labelled, node.DeepCopy()) })
		if err != nil {
			return nil, fmt.Errorf("the control-plane Nodes cannot be listed: %w", err)
		}
		for _, node := range labelled {
			if err := list.addNode(ctx, node); err != nil {
				return nil, err
			}
		}
	}
	if _, err := list.addNamed(ctx, self); err != nil {
		return nil, err
	}
	for _, member := range etcd {
		if err := list.addEtcdMember(ctx, member); err != nil {
			return nil, err
		}
	}

	running, err := kube.APIServerURLs(ctx, cluster)
	if err != nil && !apierrors.IsNotFound(err) { // --endpoint-reconciler-type=none publishes no endpoints
		return nil, fmt.Errorf("the endpoints of the API servers cannot be read: %w", err)
	}
	port := strconv.Itoa(constants.KubeAPIServerPort)
	for _, server := range running {
		address, err := url.Parse(server)
		if err != nil {
			return nil, fmt.Errorf("the endpoints of the API servers cannot be read: %w", err)
		}
		port = address.Port()
		if !list.hasHost(address.Hostname()) {
			list.members = append(list.members, Member{Name: address.Hostname(), URL: server, hosts: []string{address.Hostname()}})
		}
	}
	// A member without a mirror pod may have lost its API server. Guess its URL, so that it is still checked.
	for i, member := range list.members {
		if member.URL == "" && len(member.hosts) > 0 {
			list.members[i].URL = "https://" + net.JoinHostPort(member.hosts[0], port)
		}
	}
	return list.members, nil
}

type memberList struct {
	cluster kubernetes.Interface
	members []Member
}

func (l *memberList) indexOf(name string) int {
	return slices.IndexFunc(l.members, func(member Member) bool { return member.Name == name })
}

func (l *memberList) hasHost(host string) bool {
	return slices.ContainsFunc(l.members, func(member Member) bool { return slices.Contains(member.hosts, host) })
}

func (l *memberList) addEtcdMember(ctx context.Context, member StackedMember) error {
	if l.indexOf(member.Name) < 0 && l.hasHost(member.Host) {
		return nil // the member belongs to a known node, but an administrator has given it another name
	}
	found, err := l.addNamed(ctx, member.Name)
	if err != nil {
		return err
	}
	if !found {
		l.members = append(l.members, Member{Name: api.Clip(cmp.Or(member.Name, member.Host)), hosts: []string{member.Host}})
		return nil
	}
	known := &l.members[l.indexOf(member.Name)]
	known.hosts = slices.Insert(known.hosts, 0, member.Host)
	return nil
}

// addNamed adds the Node of that name, and reports whether it exists.
func (l *memberList) addNamed(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil // an etcd member has no name until it has started
	}
	if l.indexOf(name) >= 0 {
		return true, nil
	}
	node, err := l.cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("the Node %q cannot be read: %w", api.Clip(name), err)
	}
	return true, l.addNode(ctx, node)
}

// addNode adds a Node. It takes the API server's address from the Node's mirror pod, which still exists while the node
// is off.
func (l *memberList) addNode(ctx context.Context, node *corev1.Node) error {
	if l.indexOf(node.Name) >= 0 {
		return nil
	}
	pods, err := l.cluster.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "component=" + constants.KubeAPIServer + ",tier=" + constants.ControlPlaneTier,
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String(),
	})
	if err != nil {
		return fmt.Errorf("the API server's pod on node %q cannot be read: %w", node.Name, err)
	}
	member := Member{Name: node.Name, HasNode: true}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != node.Name || len(pod.Spec.Containers) == 0 {
			continue
		}
		command := controlplane.Command(slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args))
		if advertised := command.AdvertisedURL(); advertised != "" {
			member.URL, member.hosts = advertised, append(member.hosts, command.Flag("advertise-address"))
		}
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			member.hosts = append(member.hosts, address.Address)
		}
	}
	l.members = append(l.members, member)
	return nil
}
