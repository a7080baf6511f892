package kube

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Leader is the Lease through which the replicas of a control-plane component elect one of them.
type Leader struct {
	Holder   string
	Renewed  time.Time // by the holder's clock; zero if it never was
	Duration time.Duration
}

// ReadLeader reads the Lease of a component, such as kube-controller-manager.
// A component that runs without leader election has none, and the error is then NotFound.
func ReadLeader(ctx context.Context, api kubernetes.Interface, component string) (Leader, error) {
	lease, err := api.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, component, metav1.GetOptions{})
	if err != nil {
		return Leader{}, err
	}
	return Leader{
		Holder:   ptr.Deref(lease.Spec.HolderIdentity, ""),
		Renewed:  ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
		Duration: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
	}, nil
}

// HeldOn reports whether the holder runs on the machine with this host name.
func (l Leader) HeldOn(host string) bool { return strings.HasPrefix(l.Holder, host+"_") }

// HeldAt reports whether the Lease has a holder who renewed it within its duration of now.
func (l Leader) HeldAt(now time.Time) bool {
	return l.Holder != "" && now.Sub(l.Renewed).Abs() <= l.Duration
}

// Elects reports whether a component with this command line uses a leader Lease. A component that stops using leader
// election leaves its last Lease behind.
func Elects(command []string) bool {
	for _, arg := range slices.Backward(command) {
		if name, value, _ := strings.Cut(arg, "="); name == "--leader-elect" {
			on, err := strconv.ParseBool(value)
			return on || err != nil // the flag alone means true
		}
	}
	return true
}
