package rbac

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// proofTimeout is how long the authorizer may take to see a new binding. It takes milliseconds.
const proofTimeout = 10 * time.Second

// RepairOptions narrows Repair.
type RepairOptions struct {
	DryRun       bool
	RotationOnly bool // for clusters that approve joining nodes by hand on purpose
}

// Repair restores each of kubeadm's bindings for bootstrap, rotation and administrators whose permission is missing. The
// result lists what was done, even when there is an error.
func Repair(ctx context.Context, c *cluster.Client, options RepairOptions) (api.ClusterRepair, error) {
	result := api.ClusterRepair{Header: api.NewHeader("ClusterRepair"), DryRun: options.DryRun, Changes: []api.ObjectChange{}}
	missing, err := missingBindings(ctx, c, options.RotationOnly)
	if err != nil {
		return result, err
	}
	steps, err := planBindings(ctx, c, missing)
	if err != nil {
		return result, err
	}
	// Try every step as a server-side dry run first, so that a refusal does not leave the repair half done.
	for _, step := range steps {
		if !step.afterRole {
			if err := step.write(ctx, []string{metav1.DryRunAll}); err != nil {
				return result, c.Failed(step.String(), err)
			}
		}
	}
	for _, step := range steps {
		if !options.DryRun {
			if err := step.write(ctx, nil); err != nil {
				return result, c.Failed(step.String(), err)
			}
			result.Changed = true
		}
		result.Changes = append(result.Changes, step.ObjectChange)
	}
	if !options.DryRun {
		if err := prove(ctx, c, missing); err != nil {
			return result, err
		}
	}
	result.Verified = !options.DryRun || len(missing) == 0
	result.RequeuedCSRs, err = requeuePending(ctx, c, options)
	result.Changed = result.Changed || !options.DryRun && result.RequeuedCSRs > 0
	return result, err
}

func missingBindings(ctx context.Context, c *cluster.Client, rotationOnly bool) ([]kubeadmBinding, error) {
	candidates := kubeadmBindings()
	if !rotationOnly {
		config, err := c.ReadKubeadmConfig(ctx)
		if err != nil {
			return nil, c.Failed("read kubeadm-config", err)
		}
		// Before 1.29, admin.conf was in system:masters, and kubeadm did not create this binding.
		if config != nil && isAtLeast(config.KubernetesVersion, version.MajorMinor(1, 29)) {
			candidates = append(candidates, bind(adminsDoAnything, constants.ClusterAdminsGroupAndClusterRoleBinding, "cluster-admin"))
		}
	}
	var missing []kubeadmBinding
	for _, candidate := range candidates {
		if rotationOnly && candidate.grant != rotationApproved {
			continue
		}
		allowed, err := allowed(ctx, c, candidate.grant)
		if err != nil {
			return nil, c.Failed(CreateReviews, err)
		}
		if !allowed {
			missing = append(missing, candidate)
		}
	}
	return missing, nil
}

func isAtLeast(text string, lowest *version.Version) bool {
	parsed, err := version.ParseGeneric(text)
	return err == nil && parsed.AtLeast(lowest)
}

func prove(ctx context.Context, c *cluster.Client, restored []kubeadmBinding) error {
	for _, b := range restored {
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, proofTimeout, true,
			func(ctx context.Context) (bool, error) { return allowed(ctx, c, b.grant) })
		if err != nil {
			return remedy.With(
				fmt.Errorf("ClusterRoleBinding %s exists, but the API server does not confirm the permission that it should grant: %w", b.binding.Name, err),
				"check that --authorization-mode includes RBAC, and that the role is intact:  kubectl describe clusterrole "+b.binding.RoleRef.Name)
		}
	}
	return nil
}
