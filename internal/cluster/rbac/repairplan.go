package rbac

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

type step struct {
	api.ObjectChange
	write func(ctx context.Context, dryRun []string) error
	// afterRole marks a binding whose role does not exist yet. The server cannot check such a binding in a dry run.
	afterRole bool
}

func planBindings(ctx context.Context, c *cluster.Client, missing []kubeadmBinding) ([]step, error) {
	var steps []step
	for _, b := range missing {
		roleSteps, err := planRole(ctx, c, b)
		if err != nil {
			return nil, err
		}
		bindingSteps, err := planBinding(ctx, c, b.binding, len(roleSteps) > 0)
		if err != nil {
			return nil, err
		}
		steps = slices.Concat(steps, roleSteps, bindingSteps)
	}
	return steps, nil
}

func planRole(ctx context.Context, c *cluster.Client, b kubeadmBinding) ([]step, error) {
	roles, name := c.API.RbacV1().ClusterRoles(), b.binding.RoleRef.Name
	existing, err := roles.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && b.role == nil:
		return nil, remedy.With(fmt.Errorf("the built-in ClusterRole %s is missing", name),
			"restart one kube-apiserver, which creates the ClusterRole again, then run this again")
	case apierrors.IsNotFound(err):
		return []step{{ObjectChange: api.ObjectChange{Action: "create", Kind: "ClusterRole", Name: name}, write: func(ctx context.Context, dryRun []string) error {
			_, err := roles.Create(ctx, b.role, metav1.CreateOptions{DryRun: dryRun})
			return err
		}}}, nil
	case err != nil:
		return nil, c.Failed("get ClusterRole "+name, err)
	case b.role != nil && !equality.Semantic.DeepEqual(existing.Rules, b.role.Rules):
		return nil, notKubeadms("ClusterRole", name, "has different rules than the ones that kubeadm creates")
	}
	return nil, nil
}

func planBinding(ctx context.Context, c *cluster.Client, want *rbacv1.ClusterRoleBinding, afterRole bool) ([]step, error) {
	const kind = "ClusterRoleBinding"
	bindings := c.API.RbacV1().ClusterRoleBindings()
	existing, err := bindings.Get(ctx, want.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return []step{{api.ObjectChange{Action: "create", Kind: kind, Name: want.Name}, func(ctx context.Context, dryRun []string) error {
			_, err := bindings.Create(ctx, want, metav1.CreateOptions{DryRun: dryRun})
			return err
		}, afterRole}}, nil
	case err != nil:
		return nil, c.Failed("get "+kind+" "+want.Name, err)
	case existing.RoleRef != want.RoleRef:
		return nil, notKubeadms(kind, want.Name, "refers to a different role than the one that kubeadm binds")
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
	return []step{{api.ObjectChange{Action: "update", Kind: kind, Name: want.Name}, func(ctx context.Context, dryRun []string) error {
		_, err := bindings.Update(ctx, existing, metav1.UpdateOptions{DryRun: dryRun})
		return err
	}, afterRole}}, nil
}

func notKubeadms(kind, name, difference string) error {
	return remedy.With(fmt.Errorf("%s %s %s, so using it could grant more than kubeadm does", kind, name, difference),
		fmt.Sprintf("if nothing else needs it, delete it and run this again:  kubectl delete %s %s", kind, name))
}

// kubeadmBinding is what one of kubeadm's bootstrap-token phases creates, and the grant that results.
type kubeadmBinding struct {
	grant   grant
	binding *rbacv1.ClusterRoleBinding
	role    *rbacv1.ClusterRole // nil if the role is built into the API server
}

// kubeadmBindings returns the objects that kubeadm's phases create. A test checks that they stay the same.
//
// The phases themselves cannot be used. They print to standard output, overwrite a binding that an
// operator has added subjects to, retry a refusal for a minute, and have no dry run.
func kubeadmBindings() []kubeadmBinding {
	getNodes := bind(bootstrapGetsNode, constants.GetNodesClusterRoleName, constants.GetNodesClusterRoleName)
	getNodes.role = &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: constants.GetNodesClusterRoleName},
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"nodes"}}},
	}
	return []kubeadmBinding{
		bind(rotationApproved, constants.NodeAutoApproveCertificateRotationClusterRoleBinding, constants.NodeSelfCSRAutoApprovalClusterRoleName),
		bind(bootstrapPosts, constants.NodeKubeletBootstrap, constants.NodeBootstrapperClusterRoleName),
		bind(bootstrapApproved, constants.NodeAutoApproveBootstrapClusterRoleBinding, constants.CSRAutoApprovalClusterRoleName),
		getNodes,
	}
}

// bind gives a ClusterRole to the group of a grant.
func bind(g grant, name, role string) kubeadmBinding {
	return kubeadmBinding{grant: g, binding: &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: g.group}},
	}}
}
