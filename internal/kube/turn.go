package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// TurnLease is the Lease in kube-system that a control-plane node holds while it renews its certificates.
const TurnLease = "kubeadm-finalize-control-plane"

const failureAnnotation = api.Domain + "/failure"

// Turn is the right to renew, which one control-plane node has at a time.
//
// The Lease exists only while it is held. It is never renewed, because it lasts longer than a run may take. It is also
// never taken over. A node that has not released the Lease may have been broken by its renewal, so the other nodes wait
// until that node has finished, or until an administrator has deleted the Lease.
type Turn struct {
	// Holder is "" if no node holds the Lease.
	Holder string
	// Ends is when the holder must have finished, by the API server's clock.
	Ends time.Time
	// Failure is what the holder has reported, if anything.
	Failure string

	name   string
	leases coordinationclient.LeaseInterface
	lease  *coordinationv1.Lease // nil if there is none
}

// ReadTurn reads the control plane's Lease.
func ReadTurn(ctx context.Context, cluster kubernetes.Interface) (Turn, error) {
	return ReadTurnNamed(ctx, cluster, TurnLease)
}

// ReadTurnNamed reads another Lease in kube-system, for work that has its own rules for taking turns. Anyone may have
// written the Lease, so its text is sanitized.
func ReadTurnNamed(ctx context.Context, cluster kubernetes.Interface, name string) (Turn, error) {
	leases := cluster.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Turn{name: name, leases: leases}, nil
	}
	if err != nil {
		return Turn{}, err
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return Turn{
		Holder:  api.Clip(ptr.Deref(lease.Spec.HolderIdentity, "")),
		Ends:    ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Add(duration),
		Failure: api.Clip(lease.Annotations[failureAnnotation]),
		name:    name, leases: leases, lease: lease,
	}, nil
}

// Halt returns why the other nodes must not renew until somebody has acted, or "".
func (t Turn) Halt(now time.Time) string {
	switch {
	case t.Holder == "":
		return ""
	case t.Failure != "":
		return fmt.Sprintf("the renewal on node %q has failed: %s", t.Holder, t.Failure)
	case now.After(t.Ends):
		return fmt.Sprintf("node %q has not finished its renewal", t.Holder)
	}
	return ""
}

// ErrTurnChanged means that another node has written the Lease since it was read.
var ErrTurnChanged = errors.New("another node has just acquired the Lease")

// Take acquires the Lease for node. The caller must have checked that the Lease is free, or already held by that node.
func (t Turn) Take(ctx context.Context, node string, now time.Time, duration time.Duration) (err error) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: t.name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &node, RenewTime: new(metav1.NewMicroTime(now)), LeaseDurationSeconds: new(int32(duration / time.Second)),
		},
	}
	if t.lease == nil {
		_, err = t.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease.ResourceVersion = t.lease.ResourceVersion
		_, err = t.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return ErrTurnChanged
	}
	return err
}

// GiveBack releases the Lease by deleting it. The caller must have checked that it is the holder.
func (t Turn) GiveBack(ctx context.Context) error {
	return t.leases.Delete(ctx, t.name, *metav1.NewRVDeletionPrecondition(t.lease.ResourceVersion))
}

// Fail records a failure on the Lease without releasing it. The caller must have checked that it is the holder.
func (t Turn) Fail(ctx context.Context, failure error) error {
	lease := t.lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, failureAnnotation, api.Clip(failure.Error()))
	_, err := t.leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
