package fleet

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// proofTimeout is how long the authorizer may take to see a new binding. It takes milliseconds.
const proofTimeout = 10 * time.Second

// RepairOptions narrows Repair.
type RepairOptions struct {
	DryRun       bool
	RotationOnly bool // for clusters that approve joining nodes by hand on purpose
}

// RepairResult is the output of "cluster repair".
type RepairResult struct {
	report.Header

	DryRun   bool     `json:"dryRun"`
	Changed  bool     `json:"changed"`
	Verified bool     `json:"verified"` // the authorizer allows all that the bindings are for
	Changes  []Change `json:"changes"`  // made, or with DryRun, due
	// RequeuedCSRs counts the Pending CSRs that the controller manager was prompted to look at again.
	RequeuedCSRs int             `json:"requeuedCSRs"`
	Error        *report.Failure `json:"error,omitempty"`
}

// Repair restores those of kubeadm's bootstrap and rotation bindings whose grant is missing.
// The result says what was done even when there is an error.
func (c *Client) Repair(ctx context.Context, options RepairOptions) (RepairResult, error) {
	result := RepairResult{Header: report.NewHeader("ClusterRepair"), DryRun: options.DryRun, Changes: []Change{}}
	missing, err := c.missingBindings(ctx, options.RotationOnly)
	if err != nil {
		return result, err
	}
	steps, err := c.planBindings(ctx, missing)
	if err != nil {
		return result, err
	}
	// The server checks every step before the first is made, so that a refusal leaves nothing half done.
	for _, step := range steps {
		if err := step.check(ctx); err != nil {
			return result, c.refused(step.Change, err)
		}
	}
	for _, step := range steps {
		if !options.DryRun {
			if err := step.write(ctx, nil); err != nil {
				return result, c.refused(step.Change, err)
			}
			result.Changed = true
		}
		result.Changes = append(result.Changes, step.Change)
	}
	if !options.DryRun {
		if err := c.prove(ctx, missing); err != nil {
			return result, err
		}
	}
	result.Verified = !options.DryRun || len(missing) == 0
	result.RequeuedCSRs, err = c.requeuePending(ctx, options)
	result.Changed = result.Changed || !options.DryRun && result.RequeuedCSRs > 0
	return result, err
}

func (c *Client) missingBindings(ctx context.Context, rotationOnly bool) ([]kubeadmBinding, error) {
	var missing []kubeadmBinding
	for _, candidate := range kubeadmBindings() {
		if rotationOnly && candidate.grant != rotationApproved {
			continue
		}
		allowed, err := c.allowed(ctx, candidate.grant)
		if err != nil {
			return nil, c.failedAsAdmin(createReviews, err)
		}
		if !allowed {
			missing = append(missing, candidate)
		}
	}
	return missing, nil
}

func (c *Client) prove(ctx context.Context, restored []kubeadmBinding) error {
	for _, b := range restored {
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, proofTimeout, true,
			func(ctx context.Context) (bool, error) { return c.allowed(ctx, b.grant) })
		if err != nil {
			return remedy.With(
				fmt.Errorf("ClusterRoleBinding %s is in place, but the API server does not confirm its grant: %w", b.binding.Name, err),
				"check that --authorization-mode includes RBAC, and that the role is intact:  kubectl describe clusterrole "+b.binding.RoleRef.Name)
		}
	}
	return nil
}

func (c *Client) refused(change Change, err error) error {
	return c.failedAsAdmin(fmt.Sprintf("%s %s %s", change.Action, change.Kind, change.Name), err)
}

func (c *Client) failedAsAdmin(action string, err error) error {
	if apierrors.IsForbidden(err) {
		return remedy.With(c.failed(action, err), "run it as a cluster administrator, for example with --kubeconfig /etc/kubernetes/admin.conf")
	}
	return c.failed(action, err)
}
