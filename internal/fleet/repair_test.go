package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

func (f *fixture) editBinding(name string, edit func(*rbacv1.ClusterRoleBinding)) {
	binding, err := f.RbacV1().ClusterRoleBindings().Get(f.t.Context(), name, metav1.GetOptions{})
	f.must(err)
	edit(binding)
	_, err = f.RbacV1().ClusterRoleBindings().Update(f.t.Context(), binding, metav1.UpdateOptions{})
	f.must(err)
}

func (f *fixture) deleteRole(name string) {
	f.must(f.RbacV1().ClusterRoles().Delete(f.t.Context(), name, metav1.DeleteOptions{}))
}

func TestRepairDoesWhatItsDryRunSaysAndThenNothing(t *testing.T) {
	const create = "create clusterrolebindings"
	for name, test := range map[string]struct {
		arrange      func(*fixture)
		rotationOnly bool
		writes       []string
	}{
		"intact":   {arrange: func(*fixture) {}},
		"rotation": {arrange: func(f *fixture) { f.unbind(rotationBinding) }, writes: []string{create}},
		"everything": {arrange: func(f *fixture) {
			f.unbind(rotationBinding, bootstrapBinding, postBinding, getNodesBinding)
			f.deleteRole(getNodesBinding)
		}, writes: []string{create, create, create, "create clusterroles", create}},
		"rotation only": {arrange: func(f *fixture) {
			f.unbind(rotationBinding, bootstrapBinding)
			f.csr("joining", time.Hour, byToken)
		}, rotationOnly: true, writes: []string{create}},
		"only the client CSR that a kubelet waits for is requeued": {arrange: func(f *fixture) {
			f.unbind(rotationBinding)
			f.csr("w1", time.Hour)
			f.csr("w1", time.Minute)
			f.csr("w2", time.Minute, signer(certificatesv1.KubeletServingSignerName))
			f.csr("w3", time.Minute, marked(certificatesv1.CertificateDenied))
			f.csr("w4", time.Minute, signer(certificatesv1.KubeAPIServerClientSignerName))
		}, writes: []string{create, "patch certificatesigningrequests"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.arrange(f)
			f.writes()
			repair := func(dryRun bool, want []string) RepairResult {
				result, err := f.client().Repair(t.Context(), RepairOptions{DryRun: dryRun, RotationOnly: test.rotationOnly})
				f.must(err)
				if got := f.writes(); !slices.Equal(got, want) || result.Changed != (len(want) > 0) {
					t.Fatalf("with dryRun %t it wrote %q, want %q; result %+v", dryRun, got, want, result)
				}
				return result
			}
			planned, made := repair(true, nil), repair(false, test.writes)
			if !slices.Equal(planned.Changes, made.Changes) || planned.RequeuedCSRs != made.RequeuedCSRs || !made.Verified {
				t.Errorf("planned %+v, made %+v", planned, made)
			}
			repair(false, nil)
		})
	}
}

func TestRepairKeepsAnOperatorsSubjects(t *testing.T) {
	f := newFixture(t)
	f.editBinding(rotationBinding, func(b *rbacv1.ClusterRoleBinding) { b.Subjects[0].Name = "edge-nodes" })
	_, err := f.client().Repair(t.Context(), RepairOptions{})
	f.must(err)
	f.editBinding(rotationBinding, func(b *rbacv1.ClusterRoleBinding) {
		if got, want := fmt.Sprint(b.Subjects), "[{Group  edge-nodes } {Group  system:nodes }]"; got != want {
			t.Errorf("the subjects are %s, want %s", got, want)
		}
	})
}

func TestRepairRefusesBeforeItsFirstWrite(t *testing.T) {
	for complaint, arrange := range map[string]func(*fixture){
		"binds another role": func(f *fixture) {
			f.editBinding(bootstrapBinding, func(b *rbacv1.ClusterRoleBinding) { b.RoleRef.Name, b.Subjects = "cluster-admin", nil })
		},
		"has other rules": func(f *fixture) {
			f.unbind(getNodesBinding)
			f.deleteRole(getNodesBinding)
			f.add(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: getNodesBinding}, Rules: []rbacv1.PolicyRule{{Verbs: []string{"*"}}}})
		},
		"system:node-bootstrapper is missing": func(f *fixture) { f.unbind(postBinding); f.deleteRole("system:node-bootstrapper") },
		"cannot update ClusterRoleBinding": func(f *fixture) {
			f.editBinding(bootstrapBinding, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = nil })
			f.forbid("update", "clusterrolebindings")
		},
		"cannot create subjectaccessreviews": func(f *fixture) { f.forbid("create", "subjectaccessreviews") },
	} {
		f := newFixture(t)
		f.unbind(rotationBinding)
		arrange(f)
		f.writes()
		result, err := f.client().Repair(t.Context(), RepairOptions{})
		if err == nil || !strings.Contains(err.Error(), complaint) || remedy.Of(err) == "" {
			t.Errorf("got %v, want %q and a next step", err, complaint)
		}
		if writes := f.writes(); len(writes) > 0 || result.Changed {
			t.Errorf("%s: it wrote %q", complaint, writes)
		}
	}
}

func TestRepairIsNotVerifiedUntilTheAuthorizerAgrees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.unbind(rotationBinding)
		f.PrependReactor("create", "subjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &authorizationv1.SubjectAccessReview{}, nil
		})
		result, err := f.client().Repair(t.Context(), RepairOptions{RotationOnly: true})
		if err == nil || !result.Changed || result.Verified {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}
