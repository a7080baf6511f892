package fleet

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Change is one object that "cluster repair" writes.
type Change struct {
	Action string `json:"action"` // "create", or "update" to add kubeadm's group to a binding
	Kind   string `json:"kind"`
	Name   string `json:"name"`
}

type step struct {
	Change
	write func(ctx context.Context, dryRun []string) error
	// afterRole marks a binding whose role does not exist yet, for which the server's dry run has no answer.
	afterRole bool
}

func (s step) check(ctx context.Context) error {
	if s.afterRole {
		return nil
	}
	return s.write(ctx, []string{metav1.DryRunAll})
}

func (c *Client) planBindings(ctx context.Context, missing []kubeadmBinding) ([]step, error) {
	var steps []step
	for _, b := range missing {
		roleSteps, err := c.planRole(ctx, b)
		if err != nil {
			return nil, err
		}
		bindingSteps, err := c.planBinding(ctx, b.binding, len(roleSteps) > 0)
		if err != nil {
			return nil, err
		}
		steps = slices.Concat(steps, roleSteps, bindingSteps)
	}
	return steps, nil
}

func (c *Client) planRole(ctx context.Context, b kubeadmBinding) ([]step, error) {
	roles, name := c.api.RbacV1().ClusterRoles(), b.binding.RoleRef.Name
	existing, err := roles.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && b.role == nil:
		return nil, remedy.With(fmt.Errorf("the built-in ClusterRole %s is missing", name),
			"restart one kube-apiserver, which recreates it, and run this again")
	case apierrors.IsNotFound(err):
		return []step{{Change: Change{"create", "ClusterRole", name}, write: func(ctx context.Context, dryRun []string) error {
			_, err := roles.Create(ctx, b.role, metav1.CreateOptions{DryRun: dryRun})
			return err
		}}}, nil
	case err != nil:
		return nil, c.failedAsAdmin("get ClusterRole "+name, err)
	case b.role != nil && !equality.Semantic.DeepEqual(existing.Rules, b.role.Rules):
		return nil, notKubeadms("ClusterRole", name, "has other rules than kubeadm's")
	}
	return nil, nil
}

func (c *Client) planBinding(ctx context.Context, want *rbacv1.ClusterRoleBinding, afterRole bool) ([]step, error) {
	const kind = "ClusterRoleBinding"
	bindings := c.api.RbacV1().ClusterRoleBindings()
	existing, err := bindings.Get(ctx, want.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return []step{{Change{"create", kind, want.Name}, func(ctx context.Context, dryRun []string) error {
			_, err := bindings.Create(ctx, want, metav1.CreateOptions{DryRun: dryRun})
			return err
		}, afterRole}}, nil
	case err != nil:
		return nil, c.failedAsAdmin("get "+kind+" "+want.Name, err)
	case existing.RoleRef != want.RoleRef:
		return nil, notKubeadms(kind, want.Name, "binds another role than kubeadm's")
	}
	before := len(existing.Subjects)
	for _, subject := range want.Subjects {
		if !slices.ContainsFunc(existing.Subjects, func(s rbacv1.Subject) bool { return s.Kind == subject.Kind && s.Name == subject.Name }) {
			existing.Subjects = append(existing.Subjects, subject)
		}
	}
	if len(existing.Subjects) == before {
		return nil, nil
	}
	return []step{{Change{"update", kind, want.Name}, func(ctx context.Context, dryRun []string) error {
		_, err := bindings.Update(ctx, existing, metav1.UpdateOptions{DryRun: dryRun})
		return err
	}, afterRole}}, nil
}

func notKubeadms(kind, name, difference string) error {
	return remedy.With(fmt.Errorf("%s %s %s, so using it could grant more than kubeadm does", kind, name, difference),
		fmt.Sprintf("if nothing else needs it, delete it and run this again:  kubectl delete %s %s", kind, name))
}
