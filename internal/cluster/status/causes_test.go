package status

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// leftoverLease stops the Lease, and adds a controller manager's pod for each flag.
func leftoverLease(ready corev1.ConditionStatus, flags ...string) func(*testcluster.Fixture) {
	return func(f *testcluster.Fixture) {
		f.StopController()
		for i, flag := range flags {
			f.Add(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: strconv.Itoa(i), Labels: map[string]string{"component": "kube-controller-manager"}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Command: []string{"kube-controller-manager", "--leader-elect=true", flag}}}},
				Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
			})
		}
	}
}

func TestCausesAreToldApart(t *testing.T) {
	serving, approve := testcluster.Signer(certificatesv1.KubeletServingSignerName), testcluster.Marked(certificatesv1.CertificateApproved)
	for name, test := range map[string]struct {
		arrange       func(*testcluster.Fixture)
		cluster, node string
	}{
		"nothing wrong": {func(*testcluster.Fixture) {}, "", ""},
		"binding missing, before any CSR": {
			func(f *testcluster.Fixture) { f.Unbind(testcluster.RotationBinding) }, "RotationNotAuthorized/error", "",
		},
		"binding missing, with a CSR made just now": {
			func(f *testcluster.Fixture) { f.Unbind(testcluster.RotationBinding); f.CSR("w1", time.Second) },
			"RotationNotAuthorized/error", "RotationNotAuthorized/error",
		},
		"binding under another name": {func(f *testcluster.Fixture) {
			binding, err := f.RbacV1().ClusterRoleBindings().Get(f.T.Context(), testcluster.RotationBinding, metav1.GetOptions{})
			f.Must(err)
			f.Unbind(testcluster.RotationBinding)
			f.Add(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "ours"}, RoleRef: binding.RoleRef, Subjects: binding.Subjects})
		}, "", ""},
		"binding's name kept, subjects gone": {func(f *testcluster.Fixture) {
			f.EditBinding(testcluster.RotationBinding, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = nil })
		}, "RotationNotAuthorized/error", ""},
		"joins approved by hand": {func(f *testcluster.Fixture) { f.Unbind(testcluster.BootstrapBinding) }, "BootstrapNotAuthorized/info", ""},
		"a token's CSR waits": {
			func(f *testcluster.Fixture) {
				f.Unbind(testcluster.BootstrapBinding)
				f.CSR("w1", time.Second, testcluster.ByToken)
			},
			"BootstrapNotAuthorized/warning", "BootstrapNotAuthorized/warning",
		},
		"controller manager down": {
			func(f *testcluster.Fixture) { f.StopController(); f.CSR("w1", time.Hour) }, "ControllerManagerDown/error", "ControllerManagerDown/error",
		},
		"leader election was turned off":                      {leftoverLease(corev1.ConditionTrue, "--leader-elect=false"), "", ""},
		"leader election was turned off, and it is not ready": {leftoverLease(corev1.ConditionFalse, "--leader-elect=false"), "ControllerManagerDown/error", ""},
		"only one replica has leader election off":            {leftoverLease(corev1.ConditionTrue, "--leader-elect=0", "--leader-elect"), "ControllerManagerDown/error", ""},
		"controller manager down after approving": {
			func(f *testcluster.Fixture) { f.StopController(); f.CSR("w1", time.Hour, approve) }, "ControllerManagerDown/error", "ControllerManagerDown/error",
		},
		"controller manager up, with a slow clock": {func(f *testcluster.Fixture) {
			behind := time.Hour
			f.PrependReactor("get", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
				behind -= 2 * time.Second
				get, _ := action.(clienttesting.GetAction)
				return get.GetName() == "kube-controller-manager", testcluster.Lease(metav1.NamespaceSystem, "kube-controller-manager", behind), nil
			})
		}, "", ""},
		"no leader election": {func(f *testcluster.Fixture) {
			f.Must(f.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(f.T.Context(), "kube-controller-manager", metav1.DeleteOptions{}))
		}, "", ""},
		"pending for a moment": {func(f *testcluster.Fixture) { f.CSR("w1", time.Second) }, "", ""},
		"pending, and asked again just now": {
			func(f *testcluster.Fixture) { f.CSR("w1", time.Second); f.CSR("w1", 15*time.Minute) }, "CSRNotApproved/error", "CSRNotApproved/error",
		},
		"approved, never signed": {func(f *testcluster.Fixture) { f.CSR("w1", time.Hour, approve) }, "CSRNotSigned/error", "CSRNotSigned/error"},
		"signing failed": {
			func(f *testcluster.Fixture) {
				f.CSR("w1", 0, approve, testcluster.Marked(certificatesv1.CertificateFailed))
			}, "CSRNotSigned/error", "CSRNotSigned/error",
		},
		"denied":                  {func(f *testcluster.Fixture) { f.CSR("w1", 0, testcluster.Marked(certificatesv1.CertificateDenied)) }, "CSRDenied/error", "CSRDenied/error"},
		"serving, never approved": {func(f *testcluster.Fixture) { f.CSR("w1", time.Hour, serving) }, "ServingCSRNotApproved/warning", "ServingCSRNotApproved/warning"},
		"serving, denied": {
			func(f *testcluster.Fixture) {
				f.CSR("w1", 0, serving, testcluster.Marked(certificatesv1.CertificateDenied))
			}, "CSRDenied/warning", "CSRDenied/warning",
		},
		"serving CSRs are not blamed on the binding": {
			func(f *testcluster.Fixture) { f.Unbind(testcluster.RotationBinding); f.CSR("w1", time.Hour, serving) },
			"RotationNotAuthorized/error ServingCSRNotApproved/warning", "ServingCSRNotApproved/warning",
		},
		"leftovers from before a certificate": {
			func(f *testcluster.Fixture) {
				f.CSR("w1", time.Hour)
				f.CSR("w1", time.Minute, approve, testcluster.IssuedFor(testpki.Day))
			}, "", "",
		},
		"leftovers of a node repaired without a CSR": {
			func(f *testcluster.Fixture) {
				f.CSR("w1", time.Hour)
				f.Publish("w1", testcluster.Lasting(364*testpki.Day), 0)
			}, "", "",
		},
		"a due node that reports no problem yet": {
			func(f *testcluster.Fixture) {
				f.CSR("w1", time.Hour)
				f.Publish("w1", testcluster.Lasting(60*testpki.Day), 0)
			}, "CSRNotApproved/error", "CSRNotApproved/error",
		},
		"another signer's":             {func(f *testcluster.Fixture) { f.CSR("w1", time.Hour, testcluster.Signer("example.com/mesh")) }, "", ""},
		"a node that is still joining": {func(f *testcluster.Fixture) { f.CSR("w9", time.Hour, testcluster.ByToken) }, "CSRNotApproved/error", ""},
		"halted": {func(f *testcluster.Fixture) {
			f.Add(turns.Halt{Namespace: defaultNamespace, Node: "w1", Reason: "no proof"}.Lease())
		}, "RepairHalted/error", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := testcluster.New(t)
				f.Node("w1", "True", time.Second)
				test.arrange(f)
				f.Writes()
				status := statusOf(f)
				if got := summarize(status.Findings); got != "["+test.cluster+"]" {
					t.Errorf("cluster findings are %s, want [%s]", got, test.cluster)
				}
				if got := summarize(status.Nodes[0].Findings); got != "["+test.node+"]" {
					t.Errorf("node findings are %s, want [%s]", got, test.node)
				}
				if want := test.cluster != "" && !strings.HasSuffix(test.cluster, "/info"); status.NeedsAction != want {
					t.Errorf("needsAction is %t, want %t", status.NeedsAction, want)
				}
				if writes := f.Writes(); len(writes) > 0 {
					t.Errorf("status wrote: %v", writes)
				}
			})
		})
	}
}

func TestTooFewPermissions(t *testing.T) {
	for resource, test := range map[string]struct{ lacks, stillFound string }{
		"nodes":                      {"list nodes", "RotationNotAuthorized"},
		"certificatesigningrequests": {"list certificatesigningrequests", "RotationNotAuthorized"},
		"leases":                     {"get leases.coordination.k8s.io in kube-system", "RotationNotAuthorized"},
		"subjectaccessreviews":       {"create subjectaccessreviews", "CSRNotApproved"},
	} {
		t.Run(resource, func(t *testing.T) {
			f := testcluster.New(t)
			f.Node("w1", "True", time.Second)
			f.Unbind(testcluster.RotationBinding)
			f.CSR("w1", time.Hour)
			f.Forbid("*", resource)
			status := statusOf(f)
			if got, want := summarize(status.Findings), "["+test.stillFound+"/error PermissionMissing/warning]"; got != want {
				t.Fatalf("findings are %s, want %s", got, want)
			}
			if message := status.Findings[1].Message; !strings.Contains(message, test.lacks) {
				t.Errorf("%q does not name %q", message, test.lacks)
			}
			if len(status.Nodes) != 1 || status.Nodes[0].Name != "w1" {
				t.Errorf("nodes are %+v, want w1", status.Nodes)
			}
		})
	}
}

func TestPileIsCountedAndNamesAFewNodes(t *testing.T) {
	f := testcluster.New(t)
	for _, node := range []string{"e", "d", "c", "b", "a", "a"} {
		f.CSR(node, time.Hour)
	}
	if got, want := statusOf(f).Findings[0].Message, ": 6 CSRs from a, b, c and 2 more nodes"; !strings.HasSuffix(got, want) {
		t.Errorf("%q does not end in %q", got, want)
	}
}

func TestASlowReadAgesNothing(t *testing.T) {
	f := testcluster.New(t)
	f.CSR("w1", time.Second)
	var elapsed atomic.Int64
	client := f.Client()
	client.Clock.Local = func() time.Time { return testcluster.Now.Add(time.Duration(elapsed.Load())) }
	f.Forbid("get", "leases")
	snapshot, err := Observe(t.Context(), client, func(Progress) { elapsed.Add(int64(time.Hour)) })
	f.Must(err)
	if got, want := summarize(snapshot.Status(Filter{}).Findings), "[PermissionMissing/warning]"; got != want {
		t.Errorf("findings are %s, want %s", got, want)
	}
}
