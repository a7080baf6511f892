package staticpod

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// maxMembers bounds the requests of one check. No control plane has a tenth as many.
const maxMembers = 64

// checkHealth asks every API server and every etcd member itself. A load balancer would hide one that is down.
func (g Gate) checkHealth(ctx context.Context, admin *kube.Client) error {
	if err := g.checkAPIServers(ctx, admin); err != nil {
		return err
	}
	_, err := g.checkEtcd(ctx)
	return err
}

// APIServer is one of the cluster's. Its URL is "" if its pod does not say where it is.
type APIServer struct{ Node, URL string }

// APIServers goes by the mirror pods, which stay while a node is off. The Service's endpoints do not.
func APIServers(ctx context.Context, cluster kubernetes.Interface) (servers []APIServer, err error) {
	pods, err := cluster.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "component=" + constants.KubeAPIServer + ",tier=" + constants.ControlPlaneTier, Limit: maxMembers,
	})
	if err != nil {
		return nil, fmt.Errorf("the API servers cannot be listed: %w", err)
	}
	for _, pod := range pods.Items {
		var command controlplane.Command
		if containers := pod.Spec.Containers; len(containers) > 0 {
			command = slices.Concat(containers[0].Command, containers[0].Args)
		}
		servers = append(servers, APIServer{api.Clip(pod.Spec.NodeName), command.AdvertisedURL()})
	}
	return servers, nil
}

func (g Gate) checkAPIServers(ctx context.Context, admin *kube.Client) error {
	servers, err := APIServers(ctx, admin.API())
	if err != nil {
		return err
	}
	kubeconfig := ondisk.ReadKubeconfig(g.plan.Surveyor.Root, controlplane.AdminKubeconfig)
	for _, server := range servers {
		err := errors.New("its pod has no --advertise-address")
		if server.URL != "" {
			_, err = g.ask(ctx, kube.Endpoint{Server: server.URL, CA: g.plan.Facts.Node.Endpoint.CA}, kubeconfig.Identity(), get("/readyz"))
		}
		if err != nil {
			return fmt.Errorf("the API server on node %q is not ready: %s", server.Node, api.Clip(err.Error()))
		}
	}
	return nil
}

// requester makes a request of a client.
type requester func(rest.Interface) *rest.Request

func get(path string) requester {
	return func(client rest.Interface) *rest.Request { return client.Get().AbsPath(path) }
}

func (g Gate) ask(ctx context.Context, endpoint kube.Endpoint, identity kube.Identity, request requester) ([]byte, error) {
	client, err := kube.New(endpoint, identity, g.plan.Surveyor.Now)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return request(client.API().Discovery().RESTClient()).MaxRetries(0).DoRaw(ctx)
}
