package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// Snapshot is the little that is kept of a cluster's Nodes, Leases and CSRs.
type Snapshot struct {
	now        time.Time
	nodes      map[string]nodeFacts // nil if they may not be listed
	leases     map[string]time.Time // when each kubelet last renewed its Lease
	requests   requestLog
	csrCount   int
	controller controllerFacts
	access     accessFacts
	halts      []Halt
	lacking    []string // permissions that were refused
}

// Progress counts what has been read so far.
type Progress struct{ Nodes, CSRs int }

// Observe reads the cluster and changes nothing. What it may not read is noted, and is no error.
// It calls progress as objects arrive, never from two goroutines at once.
func (c *Client) Observe(ctx context.Context, progress func(Progress)) (*Snapshot, error) {
	var (
		snapshot Snapshot
		mutex    sync.Mutex
		read     Progress
	)
	count := func(total *int) func() {
		return func() {
			mutex.Lock()
			defer mutex.Unlock()
			*total++
			progress(read)
		}
	}
	started := c.clock.Local()
	group, ctx := errgroup.WithContext(ctx)
	ask := func(permission string, question func() error) {
		group.Go(func() error {
			err := question()
			if apierrors.IsForbidden(err) {
				mutex.Lock()
				defer mutex.Unlock()
				snapshot.lacking = append(snapshot.lacking, permission)
			} else if err != nil {
				return c.failed(permission, err)
			}
			return nil
		})
	}
	ask("list nodes", func() (err error) {
		snapshot.nodes, err = c.listNodes(ctx, count(&read.Nodes))
		return err
	})
	ask(listCSRs, func() (err error) {
		snapshot.requests, err = c.listRequests(ctx, count(&read.CSRs))
		return err
	})
	ask("list leases.coordination.k8s.io in kube-node-lease", func() (err error) {
		snapshot.leases, err = c.listNodeLeases(ctx)
		return err
	})
	ask("get leases.coordination.k8s.io in kube-system", func() (err error) {
		snapshot.controller, err = c.observeController(ctx)
		return err
	})
	ask("list leases.coordination.k8s.io in all namespaces", func() (err error) {
		snapshot.halts, err = c.listHalts(ctx)
		return err
	})
	ask(createReviews, func() (err error) {
		snapshot.access, err = c.observeAccess(ctx)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(snapshot.lacking)
	// A list shows the moment of its first page, however long the rest takes to read.
	snapshot.now, snapshot.csrCount = started.Add(c.clock.Skew()), read.CSRs
	return &snapshot, nil
}

type nodeFacts struct {
	ready     corev1.ConditionStatus
	readySeen time.Time
	published *Published // nil without an agent
	reportErr error
}

func (c *Client) listNodes(ctx context.Context, counted func()) (map[string]nodeFacts, error) {
	nodes := map[string]nodeFacts{}
	err := kube.Each(ctx, c.api.CoreV1().Nodes().List, kube.All, func(node *corev1.Node) {
		facts := nodeFacts{ready: corev1.ConditionUnknown}
		if ready := conditionOf(node, corev1.NodeReady); ready != nil {
			facts.ready, facts.readySeen = ready.Status, ready.LastHeartbeatTime.Time
		}
		facts.published, facts.reportErr = PublishedOn(node)
		nodes[node.Name] = facts
		counted()
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

func (c *Client) listNodeLeases(ctx context.Context) (map[string]time.Time, error) {
	renewed := map[string]time.Time{}
	err := kube.Each(ctx, c.api.CoordinationV1().Leases(corev1.NamespaceNodeLease).List, kube.All, func(lease *coordinationv1.Lease) {
		if lease.Spec.RenewTime != nil {
			renewed[lease.Name] = lease.Spec.RenewTime.Time
		}
	})
	return renewed, err
}
