package recovery

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// PolicyMissing reports whether the cluster supports the tokens' admission policy, and lacks it or its binding.
func PolicyMissing(ctx context.Context, c *cluster.Client) (bool, error) {
	steps, _, err := newRun(c, Options{DryRun: true}).planPolicy(ctx)
	return len(steps) > 0, err
}

// WholeTokens returns the IDs of the tokens whose objects all exist. It reads only metadata.
func WholeTokens(ctx context.Context, c *cluster.Client) (sets.Set[string], error) {
	found := make([]sets.Set[string], len(workingParts))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range workingParts {
		found[i] = sets.New[string]()
		group.Go(func() error {
			list := kube.Labelled(c.Metadata.Resource(p.resource).Namespace(p.namespace).List, NodeUIDLabel)
			return c.Failed("list "+p.resource.GroupResource().String(), kube.Each(ctx, list, kube.All, func(object *metav1.PartialObjectMetadata) {
				found[i].Insert(strings.TrimPrefix(object.Name, p.prefix))
			}))
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	whole := found[0]
	for _, ids := range found[1:] {
		whole = whole.Intersection(ids)
	}
	return whole, nil
}
