package fleet

import (
	"context"
	"errors"
	"os"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	tokenphase "k8s.io/kubernetes/cmd/kubeadm/app/phases/bootstraptoken/node"
)

// kubeadmBinding is what one of kubeadm's bootstrap-token phases creates, and the grant that results.
type kubeadmBinding struct {
	grant   grant
	binding *rbacv1.ClusterRoleBinding
	role    *rbacv1.ClusterRole // nil if the role is one of the API server's own
}

// kubeadmBindings runs kubeadm's phases against a recorder. Against the cluster they would overwrite
// a binding that an operator has added subjects to, and retry a refusal for a minute, with no dry run.
var kubeadmBindings = sync.OnceValues(func() ([]kubeadmBinding, error) {
	// The phases announce success on os.Stdout before they act. Writes to a nil file are dropped.
	stdout := os.Stdout
	os.Stdout = nil
	defer func() { os.Stdout = stdout }()

	var all []kubeadmBinding
	var errs []error
	record := func(g grant, phase func(kubernetes.Interface) error) {
		recorded := kubeadmBinding{grant: g}
		errs = append(errs, phase(recorder{into: &recorded}))
		all = append(all, recorded)
	}
	record(rotationApproved, tokenphase.AutoApproveNodeCertificateRotation)
	record(bootstrapPosts, tokenphase.AllowBootstrapTokensToPostCSRs)
	record(bootstrapApproved, tokenphase.AutoApproveNodeBootstrapTokens)
	record(bootstrapGetsNode, tokenphase.AllowBootstrapTokensToGetNodes)
	return all, errors.Join(errs...)
})

// The recorders implement only the calls that the phases make. A test runs them, so a kubeadm
// that makes another call fails there.
type (
	recorder struct {
		kubernetes.Interface
		into *kubeadmBinding
	}
	rbacRecorder struct {
		rbacclient.RbacV1Interface
		into *kubeadmBinding
	}
	bindingRecorder struct {
		rbacclient.ClusterRoleBindingInterface
		into *kubeadmBinding
	}
	roleRecorder struct {
		rbacclient.ClusterRoleInterface
		into *kubeadmBinding
	}
)

func (r recorder) RbacV1() rbacclient.RbacV1Interface { return rbacRecorder{into: r.into} }

func (r rbacRecorder) ClusterRoleBindings() rbacclient.ClusterRoleBindingInterface {
	return bindingRecorder{into: r.into}
}

func (r rbacRecorder) ClusterRoles() rbacclient.ClusterRoleInterface {
	return roleRecorder{into: r.into}
}

func (r bindingRecorder) Create(_ context.Context, binding *rbacv1.ClusterRoleBinding, _ metav1.CreateOptions) (*rbacv1.ClusterRoleBinding, error) {
	r.into.binding = binding
	return binding, nil
}

func (r roleRecorder) Create(_ context.Context, role *rbacv1.ClusterRole, _ metav1.CreateOptions) (*rbacv1.ClusterRole, error) {
	r.into.role = role
	return role, nil
}
