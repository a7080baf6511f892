package rbac

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// requeuePending annotates the Pending client CSR that each kubelet is waiting for.
//
// The approver retries a CSR that it could not approve with a back-off of up to 1000 seconds, and a node's certificate
// may expire in that time. Any update of the CSR makes the approver look at it again immediately. The approver still
// decides whether to approve it.
func requeuePending(ctx context.Context, c *cluster.Client, options RepairOptions) (int, error) {
	log, err := c.ListRequests(ctx, func() {})
	if err != nil {
		return 0, c.Failed(cluster.ListCSRs, err)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, cluster.RequeueAnnotation, c.Clock.Now().UTC().Format(time.RFC3339))
	requeued := 0
	for key, series := range log {
		open := series.Open()
		if key.Serving || key.Foreign || len(open) == 0 {
			continue
		}
		newest := open[len(open)-1]
		if newest.State != kube.CSRPending || newest.Requeued || options.RotationOnly && !newest.ByNode {
			continue
		}
		if !options.DryRun {
			if err := kube.PatchCSR(ctx, c.API, newest.Name, patch); apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return requeued, c.Failed("annotate CSR "+newest.Name, err)
			}
		}
		requeued++
	}
	return requeued, nil
}
