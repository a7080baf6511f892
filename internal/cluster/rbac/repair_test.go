package rbac

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
)

func deleteRole(f *testcluster.Fixture, name string) {
	f.Must(f.RbacV1().ClusterRoles().Delete(f.T.Context(), name, metav1.DeleteOptions{}))
}

// ofVersion adds kubeadm-config, but not the binding for admin.conf.
func ofVersion(version string) func(*testcluster.Fixture) {
	return func(f *testcluster.Fixture) {
		f.Add(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "cluster-admin"}}, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, Data: map[string]string{"ClusterConfiguration": "kubernetesVersion: " + version},
		})
	}
}

func TestRepairDoesWhatItsDryRunSaysAndThenNothing(t *testing.T) {
	const create = "create clusterrolebindings"
	for name, test := range map[string]struct {
		arrange      func(*testcluster.Fixture)
		rotationOnly bool
		writes       []string
	}{
		"intact":   {arrange: func(*testcluster.Fixture) {}},
		"rotation": {arrange: func(f *testcluster.Fixture) { f.Unbind(testcluster.RotationBinding) }, writes: []string{create}},
		"everything": {arrange: func(f *testcluster.Fixture) {
			f.Unbind(testcluster.RotationBinding, testcluster.BootstrapBinding, testcluster.PostBinding, testcluster.GetNodesBinding)
			deleteRole(f, testcluster.GetNodesBinding)
		}, writes: []string{create, create, create, "create clusterroles", create}},
		"admin.conf's":                {arrange: ofVersion("v1.29.0"), writes: []string{create}},
		"admin.conf's, before 1.29":   {arrange: ofVersion("v1.28.9")},
		"admin.conf's, rotation only": {arrange: ofVersion("v1.34.3"), rotationOnly: true},
		"rotation only": {arrange: func(f *testcluster.Fixture) {
			f.Unbind(testcluster.RotationBinding, testcluster.BootstrapBinding)
			f.CSR("joining", time.Hour, testcluster.ByToken)
		}, rotationOnly: true, writes: []string{create}},
		"only the client CSR that a kubelet waits for is requeued": {arrange: func(f *testcluster.Fixture) {
			f.Unbind(testcluster.RotationBinding)
			f.CSR("w1", time.Hour)
			f.CSR("w1", time.Minute)
			f.CSR("w2", time.Minute, testcluster.Signer(certificatesv1.KubeletServingSignerName))
			f.CSR("w3", time.Minute, testcluster.Marked(certificatesv1.CertificateDenied))
			f.CSR("w4", time.Minute, testcluster.Signer(certificatesv1.KubeAPIServerClientSignerName))
		}, writes: []string{create, "patch certificatesigningrequests"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := testcluster.New(t)
			test.arrange(f)
			f.Writes()
			repair := func(dryRun bool, want []string) api.ClusterRepair {
				result, err := Repair(t.Context(), f.Client(), RepairOptions{DryRun: dryRun, RotationOnly: test.rotationOnly})
				f.Must(err)
				if got := f.Writes(); !slices.Equal(got, want) || result.Changed != (len(want) > 0) {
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
	f := testcluster.New(t)
	f.EditBinding(testcluster.RotationBinding, func(b *rbacv1.ClusterRoleBinding) { b.Subjects[0].Name = "edge-nodes" })
	_, err := Repair(t.Context(), f.Client(), RepairOptions{})
	f.Must(err)
	f.EditBinding(testcluster.RotationBinding, func(b *rbacv1.ClusterRoleBinding) {
		if got, want := fmt.Sprint(b.Subjects), "[{Group  edge-nodes } {Group  system:nodes }]"; got != want {
			t.Errorf("the subjects are %s, want %s", got, want)
		}
	})
}

func TestRepairRefusesBeforeItsFirstWrite(t *testing.T) {
	for complaint, arrange := range map[string]func(*testcluster.Fixture){
		"refers to a different role": func(f *testcluster.Fixture) {
			f.EditBinding(testcluster.BootstrapBinding, func(b *rbacv1.ClusterRoleBinding) { b.RoleRef.Name, b.Subjects = "cluster-admin", nil })
		},
		"has different rules": func(f *testcluster.Fixture) {
			f.Unbind(testcluster.GetNodesBinding)
			deleteRole(f, testcluster.GetNodesBinding)
			f.Add(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: testcluster.GetNodesBinding}, Rules: []rbacv1.PolicyRule{{Verbs: []string{"*"}}}})
		},
		"system:node-bootstrapper is missing": func(f *testcluster.Fixture) {
			f.Unbind(testcluster.PostBinding)
			deleteRole(f, "system:node-bootstrapper")
		},
		"cannot update ClusterRoleBinding": func(f *testcluster.Fixture) {
			f.EditBinding(testcluster.BootstrapBinding, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = nil })
			f.Forbid("update", "clusterrolebindings")
		},
		"cannot create subjectaccessreviews": func(f *testcluster.Fixture) { f.Forbid("create", "subjectaccessreviews") },
	} {
		f := testcluster.New(t)
		f.Unbind(testcluster.RotationBinding)
		arrange(f)
		f.Writes()
		result, err := Repair(t.Context(), f.Client(), RepairOptions{})
		if err == nil || !strings.Contains(err.Error(), complaint) || remedy.Of(err) == "" {
			t.Errorf("got %v, want %q and a next step", err, complaint)
		}
		if writes := f.Writes(); len(writes) > 0 || result.Changed {
			t.Errorf("%s: it wrote %q", complaint, writes)
		}
	}
}

func TestRepairIsNotVerifiedUntilTheAuthorizerAgrees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := testcluster.New(t)
		f.Unbind(testcluster.RotationBinding)
		f.PrependReactor("create", "subjectaccessreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &authorizationv1.SubjectAccessReview{}, nil
		})
		result, err := Repair(t.Context(), f.Client(), RepairOptions{RotationOnly: true})
		if err == nil || !result.Changed || result.Verified {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}
