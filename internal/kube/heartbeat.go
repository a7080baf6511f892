package kube

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	defaultLeaseSeconds = 40
	// A kubelet without a Lease posts its status at least this often.
	statusPeriod = 5*time.Minute + 30*time.Second
)

// Heartbeat is the kubelet's latest report to the API server. The zero value means that it has never reported.
type Heartbeat struct {
	At      time.Time // by the node's clock
	GoodFor time.Duration
}

// Fresh reports whether the heartbeat still counts. One from the future was stamped by a wrong clock.
func (h Heartbeat) Fresh(now time.Time) bool {
	return now.Before(h.At.Add(h.GoodFor)) && h.At.Before(now.Add(time.Second))
}

// Heartbeat reads the node's Lease, or its Ready condition where the kubelet keeps no Lease.
// configured is the kubelet's nodeLeaseDurationSeconds, or zero. Before 1.34 a kubelet follows a changed
// setting without updating the duration in its Lease.
func (c *Client) Heartbeat(ctx context.Context, nodeName string, configured time.Duration) (Heartbeat, error) {
	var lease coordinationv1.Lease
	err := get(ctx, c.api.CoordinationV1().RESTClient().Get().Namespace(corev1.NamespaceNodeLease).Resource("leases").Name(nodeName), &lease)
	switch {
	case err == nil && lease.Spec.RenewTime != nil:
		seconds := ptr.Deref(lease.Spec.LeaseDurationSeconds, defaultLeaseSeconds)
		return Heartbeat{At: lease.Spec.RenewTime.Time, GoodFor: max(time.Duration(seconds)*time.Second, configured)}, nil
	case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return Heartbeat{}, err
	}

	node, err := c.Node(ctx, nodeName)
	if node.ReportedAt.IsZero() {
		return Heartbeat{}, err
	}
	return Heartbeat{At: node.ReportedAt, GoodFor: statusPeriod}, nil
}

// NodeRecord is what the cluster has stored about a Node. The zero value means that it is not known.
type NodeRecord struct {
	// Exists cannot be determined from the Lease: old kubelets renew one without a Node.
	Exists Answer
	// BootID is that of the machine whose kubelet last posted the status, at ReportedAt by its own clock.
	BootID     string
	ReportedAt time.Time
	// NotReady is the kubelet's reason if it has reported the Node as not ready, and otherwise "".
	NotReady string

	UID       types.UID
	Enrolment api.Enrolment
	Trust     *api.TrustReport
	Addresses []corev1.NodeAddress
	// Annotations include the reports, which few runs need to decode.
	Annotations map[string]string
}

// Node reads a Node, which the Node authorizer allows only for the client's own.
func (c *Client) Node(ctx context.Context, name string) (NodeRecord, error) {
	var node corev1.Node
	err := get(ctx, c.api.CoreV1().RESTClient().Get().Resource("nodes").Name(name), &node)
	switch {
	case apierrors.IsNotFound(err):
		return NodeRecord{Exists: No}, nil
	case err != nil:
		return NodeRecord{}, err
	}
	record := NodeRecord{Exists: Yes, BootID: node.Status.NodeInfo.BootID, UID: node.UID, Enrolment: api.EnrolmentIn(node.Annotations), Trust: api.TrustReportIn(node.Annotations)}
	record.Addresses, record.Annotations = node.Status.Addresses, node.Annotations
	if ready := api.ConditionOf(&node, corev1.NodeReady); ready != nil {
		record.ReportedAt = ready.LastHeartbeatTime.Time
		if ready.Status == corev1.ConditionFalse {
			record.NotReady = api.Clip(cmp.Or(ready.Message, ready.Reason, "the kubelet gives no reason"))
		}
	}
	return record, nil
}

// get prefers protobuf, as the kubelet does. Every run reads these objects, and the first decoding of a Node from JSON takes milliseconds.
func get(ctx context.Context, request *rest.Request, into runtime.Object) error {
	return request.SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).Do(ctx).Into(into)
}
