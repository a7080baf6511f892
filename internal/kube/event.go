package kube

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// Event is an Event about a Node.
type Event struct{ Type, Reason, Message string }

// Record uses core/v1, the only Event API that a node may write to.
func (e Event) Record(ctx context.Context, cluster kubernetes.Interface, node string, at time.Time) error {
	_, err := cluster.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: node + "-"},
		// The kubelet puts the name in the UID's place, and "kubectl describe node" looks for that.
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node, UID: types.UID(node)},
		Source:         corev1.EventSource{Component: "kubeadm-finalize", Host: node},
		Type:           e.Type,
		Reason:         e.Reason,
		Message:        api.Line(e.Message),
		FirstTimestamp: metav1.NewTime(at),
		LastTimestamp:  metav1.NewTime(at),
		Count:          1,
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("cannot record an Event: %w", err)
	}
	return nil
}
