package staticpod

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
)

// checkHealth asks every API server and every etcd member itself. A load balancer would hide one that is down.
func (g Gate) checkHealth(ctx context.Context, admin *survey.Admin) error {
	surveyor, facts := g.plan.Surveyor, g.plan.Facts
	etcd, err := findEtcd(ctx, surveyor, facts)
	if err != nil {
		return err
	}
	members, err := Members(ctx, admin.API(), facts.Name, etcd.stacked())
	if err != nil {
		return err
	}
	for _, member := range members {
		err := errors.New("neither its pod nor its Node gives its address")
		if member.URL != "" {
			_, err = ask(ctx, surveyor, kube.Endpoint{Server: member.URL, CA: facts.Node.Endpoint.CA}, admin.Identity, get("/readyz"))
		}
		if err != nil {
			return fmt.Errorf("the API server on node %q is not ready: %s", member.Name, api.Clip(err.Error()))
		}
	}
	return etcd.checkMembers()
}

// requester makes a request of a client.
type requester func(rest.Interface) *rest.Request

func get(path string) requester {
	return func(client rest.Interface) *rest.Request { return client.Get().AbsPath(path) }
}

func ask(ctx context.Context, surveyor *survey.Surveyor, endpoint kube.Endpoint, identity kube.Identity, request requester) ([]byte, error) {
	client, err := kube.New(endpoint, identity, surveyor.Now)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return request(client.API().Discovery().RESTClient()).MaxRetries(0).DoRaw(ctx)
}
