package recovery

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Disable deletes everything that Enable and Sync have created. It also finishes an earlier Disable that was
// interrupted.
func Disable(ctx context.Context, c *cluster.Client, options Options) (api.ClusterRecovery, error) {
	r := newRun(c, options)
	err := r.disable(ctx)
	return r.result, err
}

func (r *run) disable(ctx context.Context) error {
	// Delete these first. Without the binding no token works, and without the role no sync creates a new token.
	if err := deleteIfPresent(ctx, r, "ClusterRoleBinding", r.API.RbacV1().ClusterRoleBindings(), sharedName); err != nil {
		return err
	}
	if err := deleteIfPresent(ctx, r, "ClusterRole", r.API.RbacV1().ClusterRoles(), sharedName); err != nil {
		return err
	}
	look := func(ctx context.Context) (jobs []job, err error) {
		all, tokens, err := observe(ctx, r.Client)
		for _, n := range all {
			jobs = append(jobs, r.withdraw(n, tokens[n.uid], "recovery is disabled"))
			delete(tokens, n.uid)
		}
		return append(jobs, r.deleteOrphans(tokens)...), err
	}
	withdraw := r.converge
	if r.result.Changed {
		withdraw = r.applyInTurn // a sync may be running, and about to create its first token
	}
	if err := withdraw(ctx, look); err != nil {
		return err
	}
	admission := r.API.AdmissionregistrationV1()
	if err := deleteIfPresent(ctx, r, "ValidatingAdmissionPolicyBinding", admission.ValidatingAdmissionPolicyBindings(), policyName); err != nil {
		return err
	}
	return deleteIfPresent(ctx, r, "ValidatingAdmissionPolicy", admission.ValidatingAdmissionPolicies(), policyName)
}

// Revoke deletes the tokens of the named Nodes. It does not acquire the Lease, because it only deletes and must not
// wait.
func Revoke(ctx context.Context, c *cluster.Client, names []string, options Options) (api.ClusterRecovery, error) {
	r := newRun(c, options)
	var jobs []job
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		object, err := c.API.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return r.result, remedy.With(fmt.Errorf("there is no Node %q", name), "to list the Nodes (the tokens of a deleted Node are deleted with it):  kubectl get nodes")
		} else if err != nil {
			return r.result, c.Failed("get Node "+name, err)
		}
		tokens, err := listTokens(ctx, c, NodeUIDLabel+"="+string(object.UID))
		if err != nil {
			return r.result, err
		}
		jobs = append(jobs, r.withdraw(newNode(&object.ObjectMeta), tokens[object.UID], "the token is revoked"))
	}
	r.result.Notes = append(r.result.Notes,
		"This does not lock the node out, because a certificate cannot be revoked. While its certificate is valid, the node can renew it, and gets a new token at the next sync. To stop new tokens, change the node's labels so that --selector no longer selects it. Only a CA rotation ends the certificate")
	err := r.apply(ctx, jobs...)
	return r.result, err
}

func deleteIfPresent[T metav1.Object](ctx context.Context, r *run, kind string, client objects[T], name string) error {
	if _, err := client.Get(ctx, name, metav1.GetOptions{}); err != nil {
		return r.Failed("get "+kind+" "+name, unlessItIsGone(err))
	}
	return r.apply(ctx, job{newStep("delete", kind, name, func(ctx context.Context) error {
		return unlessItIsGone(client.Delete(ctx, name, metav1.DeleteOptions{}))
	})})
}
