package agent

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// publish writes the check's result to the Node. It compares the result with the report on the Node, and not with what
// this process last wrote. So a restarted agent writes nothing, and a Node that was registered again gets its report
// back.
func (a *Agent) publish(ctx context.Context, clientset kubernetes.Interface, check Check) error {
	nodes := clientset.CoreV1().Nodes()
	node, err := nodes.Get(ctx, check.Node, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("cannot read the Node: %w", err)
	}
	if check.Trust != nil {
		if err := kube.ReportTrust(ctx, clientset, check.Node, check.Trust); err != nil {
			return err
		}
	}
	previous, _ := api.PublishedOn(node) // a damaged report is overwritten
	current := a.nodeReport(check)
	if previous != nil && previous.Equivalent(current) && check.ServerTime.Sub(previous.Heartbeat).Abs() < api.Heartbeat {
		return nil
	}
	patch, err := current.Patch(previous, check.ServerTime)
	if err == nil {
		_, err = nodes.PatchStatus(ctx, check.Node, patch)
	}
	if err != nil {
		return fmt.Errorf("cannot set the Node's condition: %w", err)
	}

	was, is := api.NodeReport{}.Condition(), current.Condition()
	if previous != nil {
		was = previous.Condition()
	}
	if is.Reason == was.Reason {
		return nil
	}
	event := kube.Event{Type: corev1.EventTypeNormal, Reason: is.Reason, Message: is.Message}
	if is.Status == corev1.ConditionTrue {
		event.Type = corev1.EventTypeWarning
	}
	return event.Record(ctx, clientset, check.Node, check.ServerTime)
}

func (a *Agent) nodeReport(check Check) api.NodeReport {
	current := check.Report()
	current.Limit, current.Version, current.LeaseNamespace = check.Limit, a.Version, new("")
	if a.Turns != nil {
		current.LeaseNamespace = &a.Turns.Namespace
	}
	return current
}
