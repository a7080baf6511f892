package fleet

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

const requeueAnnotation = domain + "/requeued"

// requeuePending annotates the Pending client CSR that each kubelet waits for. The approver retries a CSR
// it could not approve with a back-off that grows to 1000 s, and a node may expire meanwhile; any update
// makes it look again at once. Whether to approve remains its decision.
func (c *Client) requeuePending(ctx context.Context, options RepairOptions) (int, error) {
	log, err := c.listRequests(ctx, func() {})
	if err != nil {
		return 0, c.failedAsAdmin(listCSRs, err)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, requeueAnnotation, c.clock.Now().UTC().Format(time.RFC3339))
	requeued := 0
	for key, series := range log {
		open := series.open()
		if key.serving || len(open) == 0 {
			continue
		}
		newest := open[len(open)-1]
		if newest.state != kube.CSRPending || newest.requeued || options.RotationOnly && !newest.byNode {
			continue
		}
		if !options.DryRun {
			if err := kube.PatchCSR(ctx, c.api, newest.name, patch); apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return requeued, c.failedAsAdmin("annotate CSR "+newest.name, err)
			}
		}
		requeued++
	}
	return requeued, nil
}
