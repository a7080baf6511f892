package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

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
	role, err := SharedRole(ctx, r.API)
	if err != nil {
		return r.Failed("get ClusterRole "+sharedName, err)
	}
	if names := sets.List(keptOutIn(role)); len(names) > 0 {
		r.result.Notes = append(r.result.Notes, "This also forgets the names that were kept out. If you enable recovery again, run this afterwards:  kubeadm-finalize cluster recovery revoke --keep-out "+strings.Join(names, " "))
	}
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

// Revoke deletes the tokens of the named Nodes. With keepOut, those names get no new token either, and their Nodes need
// not exist. Revoke does not acquire the Lease, because it must not wait.
func Revoke(ctx context.Context, c *cluster.Client, names []string, keepOut bool, options Options) (api.ClusterRecovery, error) {
	r := newRun(c, options)
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	note := "This does not lock the node out, because a certificate cannot be revoked. While its certificate is valid, the node can renew it, and gets a new token at the next sync. To stop new tokens, run this again with --keep-out. Only a CA rotation ends the certificate"
	if keepOut {
		note = "These names get no new token until you run \"cluster recovery enable --let-in NAME\". A node whose certificate is still valid can go on using and renewing it. Only a CA rotation ends the certificate"
		if err := r.keepOut(ctx, names); err != nil {
			return r.result, err
		}
	}
	var jobs []job
	for _, name := range names {
		object, err := c.API.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) && keepOut:
			r.result.Notes = append(r.result.Notes, fmt.Sprintf("There is no Node %q now", name))
			continue
		case apierrors.IsNotFound(err):
			return r.result, remedy.With(fmt.Errorf("there is no Node %q", name),
				"to list the Nodes (the tokens of a deleted Node are deleted with it):  kubectl get nodes\nto keep a deleted Node from getting a token if it registers again, add --keep-out")
		case err != nil:
			return r.result, c.Failed("get Node "+name, err)
		}
		tokens, err := listTokens(ctx, c, NodeUIDLabel+"="+string(object.UID))
		if err != nil {
			return r.result, err
		}
		jobs = append(jobs, r.withdraw(newNode(&object.ObjectMeta), tokens[object.UID], "the token is revoked"))
	}
	r.result.Notes = append(r.result.Notes, note)
	err := r.apply(ctx, jobs...)
	return r.result, err
}

func (r *run) keepOut(ctx context.Context, names []string) error {
	role, err := SharedRole(ctx, r.API)
	if role == nil {
		return cmp.Or(r.Failed("get ClusterRole "+sharedName, err), ErrDisabled)
	}
	if keptOutIn(role).HasAll(names...) {
		return nil
	}
	update := newStep("update", "ClusterRole", sharedName, func(ctx context.Context) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			roles := r.API.RbacV1().ClusterRoles()
			role, err := roles.Get(ctx, sharedName, metav1.GetOptions{})
			if err == nil {
				storeKeptOut(role, keptOutIn(role).Insert(names...))
				_, err = roles.Update(ctx, role, metav1.UpdateOptions{})
			}
			return err
		})
	})
	update.Reason = "it lists the names that are kept out"
	return r.apply(ctx, job{update})
}

func deleteIfPresent[T metav1.Object](ctx context.Context, r *run, kind string, client objects[T], name string) error {
	if _, err := client.Get(ctx, name, metav1.GetOptions{}); err != nil {
		return r.Failed("get "+kind+" "+name, unlessItIsGone(err))
	}
	return r.apply(ctx, job{newStep("delete", kind, name, func(ctx context.Context) error {
		return unlessItIsGone(client.Delete(ctx, name, metav1.DeleteOptions{}))
	})})
}
