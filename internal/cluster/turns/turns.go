// Package turns lets the nodes of a cluster take turns through Leases, and stop each other after a failure.
package turns

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// LeaseTimeout limits how long it may take to acquire a Lease, or to create the Lease that stops all repairs. A Lease
// lasts long enough for both, in addition to the repair.
const LeaseTimeout = 15 * time.Second

var (
	errNoTurn = errors.New("other nodes are being repaired")
	errHalted = errors.New("repairs are stopped until the Lease " + api.HaltLease + " is deleted")
)

// Turns lets a few nodes repair at a time. Each of a fixed number of Leases is one turn.
//
// A Lease is never renewed, because it lasts longer than a repair may take. A Lease counts as expired once this agent
// has seen it unchanged for its whole duration, so the clocks of two machines are never compared.
type Turns struct {
	// Namespace is where the Leases are.
	Namespace string

	leases   coordinationclient.LeaseInterface
	count    int
	duration time.Duration
	seen     map[string]seenVersion
}

type seenVersion struct {
	version string
	at      time.Time
}

// NewLeaseClient returns the client for New. It makes no request yet.
func NewLeaseClient(config *rest.Config) (coordinationclient.LeasesGetter, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(kube.LimitReplies(kube.MaxNodeReply))
	return coordinationclient.NewForConfig(config)
}

// New shares count turns among the agents that use the same namespace. A repair ends within repairTimeout.
func New(client coordinationclient.LeasesGetter, namespace string, count int, repairTimeout time.Duration) *Turns {
	return &Turns{namespace, client.Leases(namespace), count, repairTimeout + 2*LeaseTimeout, map[string]seenVersion{}}
}

// Take returns a Lease that this node now holds, or errNoTurn, or errHalted.
func (t *Turns) Take(ctx context.Context, node string) (*coordinationv1.Lease, error) {
	// A list is a consistent snapshot, and an agent whose repair failed creates api.HaltLease before it releases its
	// own Lease. So if a Lease is free in this list, and is unchanged when it is claimed, it was not released after a
	// failure.
	list, err := t.leases.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list the repair Leases: %w", err)
	}
	existing := map[string]*coordinationv1.Lease{}
	for i := range list.Items {
		existing[list.Items[i].Name] = &list.Items[i]
	}
	if existing[api.HaltLease] != nil {
		return nil, errHalted
	}
	var available []*coordinationv1.Lease
	for i := range t.count {
		name := fmt.Sprintf("kubeadm-finalize-repair-%d", i)
		switch lease := existing[name]; {
		case lease == nil:
			available = append(available, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}})
		case holder(lease) == node: // left by this agent before it was restarted
			return t.claim(ctx, node, lease)
		case holder(lease) == "" || t.expired(lease):
			available = append(available, lease)
		}
	}
	for _, lease := range available {
		if held, err := t.claim(ctx, node, lease); !errors.Is(err, errNoTurn) {
			return held, err
		}
	}
	return nil, errNoTurn
}

func (t *Turns) expired(lease *coordinationv1.Lease) bool {
	if t.seen[lease.Name].version != lease.ResourceVersion {
		t.seen[lease.Name] = seenVersion{lease.ResourceVersion, time.Now()}
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return time.Since(t.seen[lease.Name].at) > duration
}

func (t *Turns) claim(ctx context.Context, node string, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	now := metav1.NewMicroTime(time.Now())
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &node, AcquireTime: &now, RenewTime: &now,
		LeaseDurationSeconds: new(int32(t.duration / time.Second)),
	}
	var held *coordinationv1.Lease
	var err error
	if lease.ResourceVersion == "" {
		held, err = t.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		held, err = t.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil, errNoTurn
	}
	if err != nil {
		return nil, fmt.Errorf("cannot acquire the Lease %s: %w", lease.Name, err)
	}
	return held, nil
}

// GiveBack releases a Lease, unless it has expired and another node has acquired it.
func (t *Turns) GiveBack(ctx context.Context, held *coordinationv1.Lease) error {
	held = held.DeepCopy()
	held.Spec.HolderIdentity = nil
	_, err := t.leases.Update(ctx, held, metav1.UpdateOptions{})
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot release the Lease %s: %w", held.Name, err)
	}
	return nil
}

// Halt stops every agent from acquiring a Lease. If several repairs fail, the first failure stays recorded.
func (t *Turns) Halt(ctx context.Context, node string, failure error) error {
	_, err := t.leases.Create(ctx, Halt{Node: node, Reason: failure.Error()}.Lease(), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("cannot stop the repairs on the other nodes: %w", err)
	}
	return nil
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

const haltReasonAnnotation = api.Domain + "/reason"

// Halt says whose repair failed, and why.
type Halt struct{ Namespace, Node, Reason string }

// Lease returns the object that stops the repairs. It never expires, so an operator must delete it.
func (h Halt) Lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: api.HaltLease, Namespace: h.Namespace,
			Annotations: map[string]string{haltReasonAnnotation: api.Clip(h.Reason)},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &h.Node},
	}
}

// HaltOf reads a Lease that stops the repairs. Anyone may have written the Lease, so its text is sanitized.
func HaltOf(lease *coordinationv1.Lease) Halt {
	return Halt{
		Namespace: lease.Namespace,
		Node:      api.Clip(ptr.Deref(lease.Spec.HolderIdentity, "")),
		Reason:    api.Clip(lease.Annotations[haltReasonAnnotation]),
	}
}
