package staticpod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// maxMembers bounds the requests of one check. No control plane has a tenth as many.
const maxMembers = 64

// checkHealth asks every API server and every etcd member itself. A load balancer would hide one that is down.
func (g Gate) checkHealth(ctx context.Context, admin *kube.Client) error {
	if err := g.checkAPIServers(ctx, admin); err != nil {
		return err
	}
	return g.checkEtcd(ctx)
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

// errOwnMember marks the errors of checkEtcd that show this node's member to serve nobody.
var errOwnMember = errors.New("this node's etcd does not answer")

// checkQuorumHolds allows a restart of this node's etcd if every member is healthy, or if it has nothing to lose.
func (s *Service) checkQuorumHolds(ctx context.Context) error {
	if s.plan.Policy.Occasion == plan.Outage {
		return nil
	}
	err := errors.New("--offline rules out asking the other members")
	if !s.plan.Facts.Offline {
		err = Gate{s.plan}.checkEtcd(ctx)
	}
	if err == nil || errors.Is(err, errOwnMember) {
		return nil
	}
	return remedy.With(fmt.Errorf("%s %w, because %w", s, plan.ErrUnsafe, err), "repair that member or remove it from the cluster, then run this again")
}

// etcdMember is as etcd's JSON gateway lists it.
type etcdMember struct {
	Name       string   `json:"name"`
	ClientURLs []string `json:"clientURLs"` // none until it has started
}

// checkEtcd connects as this node's API server does.
func (g Gate) checkEtcd(ctx context.Context) error {
	root, dir := g.plan.Surveyor.Root, g.plan.Facts.Kubelet.StaticPodPath
	pod, err := controlplane.APIServer.ReadPod(root, dir)
	if err != nil {
		return fmt.Errorf("etcd cannot be found: %w", err)
	}
	var files [3][]byte
	for i, flag := range []string{"etcd-cafile", "etcd-certfile", "etcd-keyfile"} {
		if pod.Command.Flag(flag) == "" {
			return nil // without TLS, all that we can ask is /readyz, which includes etcd
		}
		if files[i], err = root.ReadFile(pod.Command.Flag(flag)); err != nil {
			return fmt.Errorf("etcd cannot be asked: %w", err)
		}
	}
	pair, err := pki.Parse(files[1], files[2])
	if err != nil {
		return fmt.Errorf("etcd cannot be asked with %s: %w", pod.Command.Flag("etcd-certfile"), err)
	}
	ask := func(url string, request requester) ([]byte, error) {
		return g.ask(ctx, kube.Endpoint{Server: url, CA: files[0]}, kube.Identity{Pair: pair}, request)
	}

	// The API server names every member of an external etcd, but only this node's of a stacked one.
	var list struct{ Members []etcdMember }
	for _, url := range pod.Command.URLs("etcd-servers") {
		list.Members = append(list.Members, etcdMember{url, []string{url}})
	}
	if _, err := controlplane.Etcd.ReadPod(root, dir); !errors.Is(err, fs.ErrNotExist) && len(list.Members) > 0 {
		reply, err := ask(list.Members[0].ClientURLs[0], func(client rest.Interface) *rest.Request {
			return client.Post().AbsPath("/v3/cluster/member/list").Body([]byte("{}"))
		})
		if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
			return fmt.Errorf("%w: %s", errOwnMember, api.Clip(err.Error()))
		}
		if list.Members = nil; err == nil {
			err = json.Unmarshal(reply, &list)
		}
		if err != nil {
			return fmt.Errorf("the members of etcd cannot be listed: %s", api.Clip(err.Error()))
		}
	}
	if len(list.Members) == 0 || len(list.Members) > maxMembers {
		return fmt.Errorf("etcd seems to have %d members", len(list.Members))
	}
	for _, member := range list.Members {
		err := errors.New("it has not started")
		if len(member.ClientURLs) > 0 {
			_, err = ask(member.ClientURLs[0], get("/health")) // 503 unless it has a leader and can read
		}
		if err != nil {
			return fmt.Errorf("the etcd member %q is not healthy: %s", api.Clip(member.Name), api.Clip(err.Error()))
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
