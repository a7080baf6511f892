package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/rbac"
)

var policies = admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")

// Enable stores the settings and runs the first sync. A setting that is zero in given keeps its stored value, or gets
// its default. The names in letIn are no longer kept out.
func Enable(ctx context.Context, c *cluster.Client, given Settings, options Options, letIn ...string) (api.ClusterRecovery, error) {
	r := newRun(c, options)
	err := r.enable(ctx, given, letIn)
	return r.result, err
}

func (r *run) enable(ctx context.Context, given Settings, letIn []string) error {
	if hazard, err := rbac.FindRecoveryHazard(ctx, r.Client); hazard != nil || err != nil {
		return cmp.Or(r.Failed(rbac.CreateReviews, err), hazard)
	}
	role, err := SharedRole(ctx, r.API)
	if err != nil {
		return r.Failed("get ClusterRole "+sharedName, err)
	}
	settings := Settings{Selector: labels.Everything(), Lifetime: DefaultLifetime}
	if role != nil && (given.Selector == nil || given.Lifetime == 0) {
		if settings, err = settingsIn(role); err != nil {
			return err
		}
	}
	settings.Lifetime = cmp.Or(given.Lifetime, settings.Lifetime)
	if given.Selector != nil {
		settings.Selector = given.Selector
	}
	settings.KeptOut = keptOutIn(role).Delete(letIn...)
	r.result.Notes = risks(settings.Lifetime)

	// Create the admission policy first, so that no token ever exists without it.
	steps, supported, err := r.planPolicy(ctx)
	if err != nil {
		return err
	}
	if r.plannedPolicy = true; !supported {
		r.result.Notes = append(r.result.Notes, "New risk: before Kubernetes 1.30, a token can also submit a serving CSR for its node. If you have installed a CSR approver, it may approve that CSR. The first sync after you upgrade to 1.30 or later removes this risk")
	}
	grant, err := r.planGrant(ctx, role, settings)
	if err != nil {
		return err
	}
	if err := r.apply(ctx, slices.Concat(steps, grant)); err != nil {
		return err
	}
	if r.DryRun {
		return r.sync(ctx, func(context.Context) (Settings, error) { return settings, nil })
	}
	return r.sync(ctx, r.storedSettings)
}

func risks(lifetime time.Duration) []string {
	return []string{
		fmt.Sprintf("New risk: anyone who has the disk of a powered-off node can act as that node for up to %s, unless you delete its Node or revoke its token before the token is used. Delete the Nodes that you retire",
			api.Plural(int(lifetime/(24*time.Hour)), "day")),
		"New risk: anyone who can read the Secrets in kube-system, or a backup of etcd, gets a long-lived token for each of these workers",
		`Each worker takes its token at its next "kubeadm-finalize run". To use the token automatically, the worker needs "kubeadm-finalize install"`,
	}
}

// planPolicy plans the admission policy and its binding, where they are missing.
func (r *run) planPolicy(ctx context.Context) (steps job, supported bool, err error) {
	served, err := r.API.Discovery().ServerResourcesForGroupVersion(policies.GroupVersion().String())
	if unlessItIsGone(err) != nil {
		return nil, false, r.Failed("check whether the API server supports admission policies", err)
	}
	if err != nil || !slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == policies.Resource }) {
		return nil, false, nil
	}
	admission := r.API.AdmissionregistrationV1()
	if steps, err = createIfMissing(ctx, r, nil, "ValidatingAdmissionPolicy", admission.ValidatingAdmissionPolicies(), policy()); err == nil {
		steps, err = createIfMissing(ctx, r, steps, "ValidatingAdmissionPolicyBinding", admission.ValidatingAdmissionPolicyBindings(), policyBinding())
	}
	return steps, true, err
}

// planGrant plans the shared ClusterRole and its binding. Restoring the binding also resumes recovery if it was
// suspended.
func (r *run) planGrant(ctx context.Context, present *rbacv1.ClusterRole, settings Settings) (steps job, err error) {
	roles, role := r.API.RbacV1().ClusterRoles(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: sharedName}}
	if present != nil {
		role = present.DeepCopy()
	}
	role.Rules = sharedRules()
	settings.storeIn(role)
	switch {
	case present == nil:
		if steps, err = createIfMissing(ctx, r, nil, "ClusterRole", roles, role); err != nil {
			return nil, err
		}
	case !equality.Semantic.DeepEqual(present, role):
		steps = job{newStep("update", "ClusterRole", sharedName, func(ctx context.Context) error {
			_, err := roles.Update(ctx, role, metav1.UpdateOptions{})
			return err
		})}
	}
	return createIfMissing(ctx, r, steps, "ClusterRoleBinding", r.API.RbacV1().ClusterRoleBindings(), sharedBinding())
}

// objects is what the typed clients have in common.
type objects[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

func createIfMissing[T metav1.Object](ctx context.Context, r *run, steps job, kind string, client objects[T], object T) (job, error) {
	if _, err := client.Get(ctx, object.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return steps, r.Failed("get "+kind+" "+object.GetName(), err)
	}
	return append(steps, newStep("create", kind, object.GetName(), func(ctx context.Context) error {
		_, err := client.Create(ctx, object, metav1.CreateOptions{})
		return err
	})), nil
}
