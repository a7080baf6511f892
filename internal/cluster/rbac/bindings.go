package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// kubeadmBinding is what one of kubeadm's bootstrap-token phases creates, and the grant that results.
type kubeadmBinding struct {
	grant   grant
	binding *rbacv1.ClusterRoleBinding
	role    *rbacv1.ClusterRole // nil if the role is one of the API server's own
}

// kubeadmBindings returns the objects of kubeadm's phases; a test keeps them equal.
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
