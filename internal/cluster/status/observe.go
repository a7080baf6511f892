// Package status examines a whole cluster through its API server, to find which nodes will lose access, when and why.
// Like the commands on a node, it reads once (Observe) and then evaluates without I/O (Snapshot.Status).
package status

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/apiservers"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/recovery"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// Snapshot is the little that is kept of a cluster's Nodes, Leases and CSRs.
type Snapshot struct {
	now         time.Time
	nodes       map[string]nodeFacts // nil if they may not be listed
	leases      map[string]time.Time // when each kubelet last renewed its Lease
	requests    cluster.RequestLog
	csrCount    int
	controller  controllerFacts
	access      rbac.Access
	halts       []turns.Halt
	turn        kube.Turn
	connections []api.Finding
	lacking     []string // permissions that were refused
	tokens      tokenFacts
	// recoveryErr says why the settings of recovery cannot be used.
	recoveryErr error
	// adminRefused says that the permissions in lacking were refused to kubeadm's admin.conf, which should have them
	// all.
	adminRefused bool
}

// Progress counts what has been read so far.
type Progress struct{ Nodes, CSRs int }

// Observe reads the cluster and changes nothing. A missing permission is recorded in the snapshot, and is not an error.
// Observe calls progress as objects arrive, never from two goroutines at once.
func Observe(ctx context.Context, c *cluster.Client, progress func(Progress)) (*Snapshot, error) {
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
	started := c.Clock.Local()
	group, ctx := errgroup.WithContext(ctx)
	ask := func(permission string, question func() error) {
		group.Go(func() error {
			err := question()
			if apierrors.IsForbidden(err) {
				mutex.Lock()
				defer mutex.Unlock()
				snapshot.lacking = append(snapshot.lacking, permission)
				snapshot.adminRefused = snapshot.adminRefused || cluster.IsAdminForbidden(err)
				return nil
			}
			return c.Failed(permission, err)
		})
	}
	// The selection is applied to each Node as it arrives.
	readSelection := sync.OnceValues(func() (recovery.Selection, error) { return recovery.ReadSelection(ctx, c) })
	ask(recovery.GetSettings, func() error {
		_, err := readSelection()
		if errors.Is(err, recovery.ErrBadSettings) {
			snapshot.recoveryErr, err = err, nil
		}
		return err
	})
	ask("list nodes", func() (err error) {
		selection, _ := readSelection() // its error is reported above
		snapshot.nodes, err = listNodes(ctx, c, selection, count(&read.Nodes))
		return err
	})
	ask(cluster.ListCSRs, func() (err error) {
		snapshot.requests, err = c.ListRequests(ctx, count(&read.CSRs))
		return err
	})
	ask("list leases.coordination.k8s.io in kube-node-lease", func() (err error) {
		snapshot.leases, err = listNodeLeases(ctx, c)
		return err
	})
	ask("get leases.coordination.k8s.io in kube-system", func() (err error) {
		if snapshot.controller, err = observeController(ctx, c); err == nil {
			snapshot.turn, err = kube.ReadTurn(ctx, c.API)
		}
		return err
	})
	ask("list leases.coordination.k8s.io in all namespaces", func() (err error) {
		snapshot.halts, err = listHalts(ctx, c)
		return err
	})
	ask(rbac.CreateReviews, func() (err error) {
		if snapshot.access, err = rbac.ObserveAccess(ctx, c); snapshot.access.RecoveryBound {
			snapshot.tokens = observeTokens(ctx, c)
		}
		return err
	})
	group.Go(func() error {
		snapshot.connections = apiservers.Check(ctx, c)
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !snapshot.access.RecoveryBound {
		// Recovery is not known to be in use, so the report needs no right to read its settings.
		snapshot.lacking = slices.DeleteFunc(snapshot.lacking, func(permission string) bool { return permission == recovery.GetSettings })
	}
	slices.Sort(snapshot.lacking)
	// A list is a snapshot from the time of its first page, so use the start time, however long the reading took.
	snapshot.now, snapshot.csrCount = started.Add(c.Clock.Skew()), read.CSRs
	return &snapshot, nil
}

type nodeFacts struct {
	ready        corev1.ConditionStatus
	readySeen    time.Time
	readySince   time.Time
	reports      reports
	labels       labels.Set
	returnsUntil time.Time // as the node says
	enrolment    api.Enrolment
	// awaitsToken says that the node is selected for recovery, and holds no token.
	awaitsToken      bool
	awaitsTokenSince time.Time
}

func listNodes(ctx context.Context, c *cluster.Client, selection recovery.Selection, counted func()) (map[string]nodeFacts, error) {
	nodes := map[string]nodeFacts{}
	err := kube.Each(ctx, c.API.CoreV1().Nodes().List, kube.All, func(node *corev1.Node) {
		facts := nodeFacts{ready: corev1.ConditionUnknown, labels: node.Labels, enrolment: api.EnrolmentIn(node.Annotations)}
		facts.returnsUntil = facts.enrolment.ReturnsUntil()
		facts.awaitsTokenSince, facts.awaitsToken = selection.Waiting(&node.ObjectMeta)
		if ready := api.ConditionOf(node, corev1.NodeReady); ready != nil {
			facts.ready, facts.readySeen, facts.readySince = ready.Status, ready.LastHeartbeatTime.Time, ready.LastTransitionTime.Time
		}
		facts.reports = reportsOn(node)
		nodes[node.Name] = facts
		counted()
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

func listNodeLeases(ctx context.Context, c *cluster.Client) (map[string]time.Time, error) {
	renewed := map[string]time.Time{}
	err := kube.Each(ctx, c.API.CoordinationV1().Leases(corev1.NamespaceNodeLease).List, kube.All, func(lease *coordinationv1.Lease) {
		if lease.Spec.RenewTime != nil {
			renewed[lease.Name] = lease.Spec.RenewTime.Time
		}
	})
	return renewed, err
}
