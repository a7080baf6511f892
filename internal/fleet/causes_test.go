package fleet

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

func TestCausesAreToldApart(t *testing.T) {
	serving, approve := signer(certificatesv1.KubeletServingSignerName), marked(certificatesv1.CertificateApproved)
	for name, test := range map[string]struct {
		arrange       func(*fixture)
		cluster, node string
	}{
		"nothing wrong": {func(*fixture) {}, "", ""},
		"binding missing, before any CSR": {
			func(f *fixture) { f.unbind(rotationBinding) }, "RotationNotAuthorized/error", "",
		},
		"binding missing, with a CSR made just now": {
			func(f *fixture) { f.unbind(rotationBinding); f.csr("w1", time.Second) },
			"RotationNotAuthorized/error", "RotationNotAuthorized/error",
		},
		"binding under another name": {func(f *fixture) {
			binding, err := f.RbacV1().ClusterRoleBindings().Get(f.t.Context(), rotationBinding, metav1.GetOptions{})
			f.must(err)
			f.unbind(rotationBinding)
			f.add(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "ours"}, RoleRef: binding.RoleRef, Subjects: binding.Subjects})
		}, "", ""},
		"binding's name kept, subjects gone": {func(f *fixture) {
			f.editBinding(rotationBinding, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = nil })
		}, "RotationNotAuthorized/error", ""},
		"joins approved by hand": {func(f *fixture) { f.unbind(bootstrapBinding) }, "BootstrapNotAuthorized/info", ""},
		"a token's CSR waits": {
			func(f *fixture) { f.unbind(bootstrapBinding); f.csr("w1", time.Second, byToken) },
			"BootstrapNotAuthorized/warning", "BootstrapNotAuthorized/warning",
		},
		"controller manager down": {
			func(f *fixture) { f.stopController(); f.csr("w1", time.Hour) }, "ControllerManagerDown/error", "ControllerManagerDown/error",
		},
		"controller manager down after approving": {
			func(f *fixture) { f.stopController(); f.csr("w1", time.Hour, approve) }, "ControllerManagerDown/error", "ControllerManagerDown/error",
		},
		"controller manager up, with a slow clock": {func(f *fixture) {
			behind := time.Hour
			f.PrependReactor("get", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
				behind -= 2 * time.Second
				return true, lease(metav1.NamespaceSystem, "kube-controller-manager", behind), nil
			})
		}, "", ""},
		"no leader election": {func(f *fixture) {
			f.must(f.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(f.t.Context(), "kube-controller-manager", metav1.DeleteOptions{}))
		}, "", ""},
		"pending for a moment": {func(f *fixture) { f.csr("w1", time.Second) }, "", ""},
		"pending, and asked again just now": {
			func(f *fixture) { f.csr("w1", time.Second); f.csr("w1", 15*time.Minute) }, "CSRNotApproved/error", "CSRNotApproved/error",
		},
		"approved, never signed": {func(f *fixture) { f.csr("w1", time.Hour, approve) }, "CSRNotSigned/error", "CSRNotSigned/error"},
		"signing failed": {
			func(f *fixture) { f.csr("w1", 0, approve, marked(certificatesv1.CertificateFailed)) }, "CSRNotSigned/error", "CSRNotSigned/error",
		},
		"denied":                  {func(f *fixture) { f.csr("w1", 0, marked(certificatesv1.CertificateDenied)) }, "CSRDenied/error", "CSRDenied/error"},
		"serving, never approved": {func(f *fixture) { f.csr("w1", time.Hour, serving) }, "ServingCSRNotApproved/warning", "ServingCSRNotApproved/warning"},
		"serving, denied": {
			func(f *fixture) { f.csr("w1", 0, serving, marked(certificatesv1.CertificateDenied)) }, "CSRDenied/warning", "CSRDenied/warning",
		},
		"serving CSRs are not blamed on the binding": {
			func(f *fixture) { f.unbind(rotationBinding); f.csr("w1", time.Hour, serving) },
			"RotationNotAuthorized/error ServingCSRNotApproved/warning", "ServingCSRNotApproved/warning",
		},
		"leftovers from before a certificate": {
			func(f *fixture) { f.csr("w1", time.Hour); f.csr("w1", time.Minute, approve, issuedFor(day)) }, "", "",
		},
		"leftovers of a node repaired without a CSR": {
			func(f *fixture) { f.csr("w1", time.Hour); f.publish("w1", lasting(364*day), 0) }, "", "",
		},
		"a due node that reports no problem yet": {
			func(f *fixture) { f.csr("w1", time.Hour); f.publish("w1", lasting(60*day), 0) }, "CSRNotApproved/error", "CSRNotApproved/error",
		},
		"another signer's":             {func(f *fixture) { f.csr("w1", time.Hour, signer("example.com/mesh")) }, "", ""},
		"a node that is still joining": {func(f *fixture) { f.csr("w9", time.Hour, byToken) }, "CSRNotApproved/error", ""},
		"halted":                       {func(f *fixture) { f.add(Halt{defaultNamespace, "w1", "no proof"}.Lease()) }, "RepairHalted/error", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.node("w1", "True", time.Second)
				test.arrange(f)
				f.writes()
				status := f.status()
				if got := summarize(status.Findings); got != "["+test.cluster+"]" {
					t.Errorf("cluster findings are %s, want [%s]", got, test.cluster)
				}
				if got := summarize(status.Nodes[0].Findings); got != "["+test.node+"]" {
					t.Errorf("node findings are %s, want [%s]", got, test.node)
				}
				if want := test.cluster != "" && !strings.HasSuffix(test.cluster, "/info"); status.NeedsAction != want {
					t.Errorf("needsAction is %t, want %t", status.NeedsAction, want)
				}
				if writes := f.writes(); len(writes) > 0 {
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
			f := newFixture(t)
			f.node("w1", "True", time.Second)
			f.unbind(rotationBinding)
			f.csr("w1", time.Hour)
			f.forbid("*", resource)
			status := f.status()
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
	f := newFixture(t)
	for _, node := range []string{"e", "d", "c", "b", "a", "a"} {
		f.csr(node, time.Hour)
	}
	if got, want := f.status().Findings[0].Message, ": 6 CSRs from a, b, c and 2 more nodes"; !strings.HasSuffix(got, want) {
		t.Errorf("%q does not end in %q", got, want)
	}
}

func TestASlowReadAgesNothing(t *testing.T) {
	f := newFixture(t)
	f.csr("w1", time.Second)
	var elapsed atomic.Int64
	client := f.client()
	client.clock.Local = func() time.Time { return now.Add(time.Duration(elapsed.Load())) }
	f.forbid("get", "leases")
	snapshot, err := client.Observe(t.Context(), func(Progress) { elapsed.Add(int64(time.Hour)) })
	f.must(err)
	if got, want := summarize(snapshot.Status().Findings), "[PermissionMissing/warning]"; got != want {
		t.Errorf("findings are %s, want %s", got, want)
	}
}
