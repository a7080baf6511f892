package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var (
	// ErrNoAPI is returned by AsAdmin if every API server is known to be down.
	ErrNoAPI = errors.New("no API server answers")
	// ErrSlowAPI is returned by AsAdmin if an API server is running but answers too late or with errors, for example
	// while etcd stalls.
	ErrSlowAPI = errors.New("the API server is running, but cannot serve requests")
)

// Admin is a connection with the identity in admin.conf. The caller closes it.
type Admin struct {
	*kube.Client
	Endpoint kube.Endpoint
	Identity kube.Identity
}

// AsAdmin connects a control-plane node to the first API server on which firstRequest succeeds. It tries the node's
// own server first, because a load balancer may route to a server that is down.
func (s Surveyor) AsAdmin(ctx context.Context, facts *diagnosis.Facts, firstRequest func(context.Context, *kube.Client) error) (*Admin, error) {
	ofKubelet := facts.Node.Endpoint
	kubeconfig := ondisk.ReadKubeconfig(s.Root, controlplane.AdminKubeconfig)
	if kubeconfig.Err != nil && !facts.Server.Reachable() {
		return nil, ErrNoAPI
	}
	if kubeconfig.Err != nil {
		return nil, remedy.With(fmt.Errorf("the cluster cannot be queried without admin.conf: %w", kubeconfig.Err),
			diagnosis.RecreateStep(facts.ControlPlane.Leaf(constants.AdminKubeConfigFileName)))
	}
	pod, _ := controlplane.APIServer.ReadPod(s.Root, facts.Kubelet.StaticPodPath) // without the manifest, the other two addresses are still tried
	kubeconfig.Endpoint.Variables = ofKubelet.Variables
	endpoints := []kube.Endpoint{{Server: pod.Command.AdvertisedURL(), CA: ofKubelet.CA}, ofKubelet, kubeconfig.Endpoint}
	failure := ErrNoAPI
	for _, endpoint := range slices.CompactFunc(endpoints, func(a, b kube.Endpoint) bool { return a.Server == b.Server }) {
		client, err := kube.New(endpoint, kubeconfig.Identity(), s.Now)
		if err != nil {
			continue
		}
		if err = firstRequest(ctx, client); err == nil {
			return &Admin{client, endpoint, kubeconfig.Identity()}, nil
		}
		client.Close()
		switch {
		case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
			return nil, remedy.With(fmt.Errorf("the API server rejects %s: %w", kubeconfig.Path, err), "to see why, and how to repair it:  kubeadm-finalize status")
		case apierrors.IsNotFound(err):
			return nil, err
		case !kube.IsDown(err):
			failure = remedy.With(fmt.Errorf("%w: %s", ErrSlowAPI, api.Clip(err.Error())), "check etcd's health, then run this again")
		}
	}
	return nil, failure
}
