package recovery

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/cluster-bootstrap/util/secrets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

var nodes = corev1.SchemeGroupVersion.WithResource("nodes")

type node struct {
	name      string
	uid       types.UID
	labels    labels.Set
	enrolment api.Enrolment
}

func newNode(meta *metav1.ObjectMeta) node {
	return node{meta.Name, meta.UID, meta.Labels, api.EnrolmentIn(meta.Annotations)}
}

// isWorker is false for a control-plane node, which has the CA key and so needs no token.
func (n node) isWorker() bool {
	return !n.labels.Has("node-role.kubernetes.io/control-plane") && !n.labels.Has("node-role.kubernetes.io/master")
}

func (n node) isSelectedBy(selector labels.Selector) bool {
	return n.isWorker() && selector.Matches(n.labels)
}

// asksToDelete reports whether the Node's annotations or its control-plane label would get one of its tokens deleted.
func (n node) asksToDelete(tokens []*token) bool {
	held := n.enrolment.Held
	return len(tokens) > 0 && (!n.isWorker() || held == api.TokenLost || held == api.TokenDeclined ||
		slices.ContainsFunc(tokens[1:], func(t *token) bool { return t.id == held }))
}

// runningNodes returns the nodes whose kubelet has just renewed its Lease. The Ready condition would
// not do, because it can be written through nodes/status. The time of the renewal comes from the API server's clock.
func runningNodes(ctx context.Context, c *cluster.Client) (sets.Set[string], error) {
	const leaseDuration = 40 * time.Second
	running, since := sets.New[string](), c.Clock.Now().Add(-leaseDuration)
	err := kube.Each(ctx, c.API.CoordinationV1().Leases(corev1.NamespaceNodeLease).List, kube.All, func(lease *coordinationv1.Lease) {
		if slices.ContainsFunc(lease.ManagedFields, func(write metav1.ManagedFieldsEntry) bool { return write.Time != nil && write.Time.After(since) }) {
			running.Insert(lease.Name)
		}
	})
	return running, c.Failed("list leases.coordination.k8s.io in kube-node-lease", err)
}

// token describes the objects that exist for one recovery token. The fields after the first three come from its Secret.
type token struct {
	id    string
	owner types.UID
	parts sets.Set[part]

	// generation orders a node's tokens. Creation times are too coarse for that, and clocks can be wrong.
	generation       int
	created, expires time.Time
	authenticates    bool
}

func (t *token) whole() bool { return t.parts.HasAll(workingParts...) }

// tokensByOwner has each Node's tokens, oldest first.
type tokensByOwner map[types.UID][]*token

func listNodes(ctx context.Context, c *cluster.Client) (all []node, err error) {
	err = kube.Each(ctx, c.Metadata.Resource(nodes).List, kube.All, func(object *metav1.PartialObjectMetadata) {
		all = append(all, newNode(&object.ObjectMeta))
	})
	return all, c.Failed("list nodes", err)
}

// listTokens reads the tokens' objects that match the label selector. It reads the Secrets in full, and only the
// metadata of the other objects.
func listTokens(ctx context.Context, c *cluster.Client, selector string) (tokensByOwner, error) {
	type key struct {
		id    string
		owner types.UID
	}
	var mutex sync.Mutex
	found := map[key]*token{}
	note := func(p part, meta *metav1.ObjectMeta, content *corev1.Secret) {
		id, ours := strings.CutPrefix(meta.Name, p.prefix)
		if !ours || !tokenutil.IsValidBootstrapTokenID(id) {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		at := key{id, types.UID(meta.Labels[NodeUIDLabel])}
		if found[at] == nil {
			found[at] = &token{id: id, owner: at.owner, parts: sets.New[part]()}
		}
		t := found[at]
		t.parts.Insert(p)
		if content != nil {
			// A value that cannot be parsed stays zero, so the token counts as the oldest, or as expired.
			t.generation, _ = strconv.Atoi(meta.Annotations[generationAnnotation])
			t.expires, _ = time.Parse(time.RFC3339, secrets.GetData(content, tokenapi.BootstrapTokenExpirationKey))
			t.created, t.authenticates = meta.CreationTimestamp.Time, secrets.GetData(content, tokenapi.BootstrapTokenUsageAuthentication) == "true"
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, p := range allParts {
		group.Go(func() (err error) {
			if p == secret {
				err = kube.Each(ctx, kube.Labelled(c.API.CoreV1().Secrets(p.namespace).List, selector), kube.All,
					func(object *corev1.Secret) { note(p, &object.ObjectMeta, object) })
			} else {
				err = kube.Each(ctx, kube.Labelled(c.Metadata.Resource(p.resource).Namespace(p.namespace).List, selector), kube.All,
					func(object *metav1.PartialObjectMetadata) { note(p, &object.ObjectMeta, nil) })
			}
			return c.Failed("list "+p.resource.GroupResource().String(), err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	tokens := tokensByOwner{}
	for _, t := range found {
		tokens[t.owner] = append(tokens[t.owner], t)
	}
	for _, own := range tokens {
		slices.SortFunc(own, func(a, b *token) int { return cmp.Or(cmp.Compare(a.generation, b.generation), cmp.Compare(a.id, b.id)) })
	}
	return tokens, nil
}

// observe reads all Nodes and tokens. The lists need not be a consistent snapshot, because only the holder of the Lease
// creates tokens.
func observe(ctx context.Context, c *cluster.Client) (all []node, tokens tokensByOwner, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		all, err = listNodes(ctx, c)
		return err
	})
	group.Go(func() (err error) {
		tokens, err = listTokens(ctx, c, NodeUIDLabel)
		return err
	})
	err = group.Wait()
	return all, tokens, err
}
