package fleet

import (
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	day = testpki.Day

	rotationBinding  = "kubeadm:node-autoapprove-certificate-rotation"
	bootstrapBinding = "kubeadm:node-autoapprove-bootstrap"
	postBinding      = "kubeadm:kubelet-bootstrap"
	getNodesBinding  = "kubeadm:get-nodes"
)

var (
	now    = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	testCA = testpki.NewCA(testpki.Spec{})
)

// fixture is a stock kubeadm cluster with no nodes yet.
type fixture struct {
	*fake.Clientset
	t    *testing.T
	csrs int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Clientset: fake.NewSimpleClientset(), t: t}
	stock := kubeadmBindings()
	for _, b := range stock {
		role := b.role
		if role == nil {
			role = &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: b.binding.RoleRef.Name}}
		}
		f.add(role, b.binding)
	}
	f.add(lease(metav1.NamespaceSystem, "kube-controller-manager", time.Second))
	f.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview)
		review.Status.Allowed = f.authorize(stock, review.Spec)
		return true, review, nil
	})
	f.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return isDryRun(action), nil, nil
	})
	return f
}

// authorize is RBAC for the four roles: it goes by role and subject, not by a binding's name.
func (f *fixture) authorize(stock []kubeadmBinding, spec authorizationv1.SubjectAccessReviewSpec) bool {
	role := stock[slices.IndexFunc(stock, func(b kubeadmBinding) bool { return b.grant.action == *spec.ResourceAttributes })].binding.RoleRef
	list, err := f.Tracker().List(rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "")
	f.must(err)
	return slices.ContainsFunc(list.(*rbacv1.ClusterRoleBindingList).Items, func(b rbacv1.ClusterRoleBinding) bool {
		return b.RoleRef == role && slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool { return slices.Contains(spec.Groups, s.Name) })
	})
}

func isDryRun(action clienttesting.Action) bool {
	switch action := action.(type) {
	case clienttesting.CreateActionImpl:
		return len(action.CreateOptions.DryRun) > 0
	case clienttesting.UpdateActionImpl:
		return len(action.UpdateOptions.DryRun) > 0
	}
	return false
}

// writes lists the requests that changed something since the last call.
func (f *fixture) writes() []string {
	var writes []string
	for _, action := range f.Actions() {
		resource := action.GetResource().Resource
		if verb := action.GetVerb(); verb != "get" && verb != "list" && resource != "subjectaccessreviews" && !isDryRun(action) {
			writes = append(writes, verb+" "+resource+action.GetSubresource())
		}
	}
	f.ClearActions()
	return writes
}

func (f *fixture) client() *Client {
	return &Client{api: f, server: "https://127.0.0.1:6443", clock: kube.ServerClock{Local: func() time.Time { return now }}}
}

func (f *fixture) status() Status {
	snapshot, err := f.client().Observe(f.t.Context(), func(Progress) {})
	f.must(err)
	return snapshot.Status()
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) add(objects ...runtime.Object) {
	for _, object := range objects {
		f.must(f.Tracker().Add(object))
	}
}

func (f *fixture) forbid(verb, resource string) {
	f.PrependReactor(verb, resource, func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no"))
	})
}

func (f *fixture) unbind(names ...string) {
	for _, name := range names {
		f.must(f.Tracker().Delete(rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), "", name))
	}
}

func (f *fixture) stopController() {
	_, err := f.CoordinationV1().Leases(metav1.NamespaceSystem).Update(f.t.Context(), lease(metav1.NamespaceSystem, "kube-controller-manager", time.Hour), metav1.UpdateOptions{})
	f.must(err)
}

// node adds a Node whose kubelet renewed its Lease that long ago.
func (f *fixture) node(name string, ready corev1.ConditionStatus, heard time.Duration) {
	f.add(lease(corev1.NamespaceNodeLease, name, heard), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	})
}

func (f *fixture) publish(name string, report NodeReport, age time.Duration) {
	patch, err := report.Patch(nil, now.Add(-age))
	f.must(err)
	_, err = f.CoreV1().Nodes().PatchStatus(f.t.Context(), name, patch)
	f.must(err)
}

func (f *fixture) annotate(name, value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, reportAnnotation, value)
	_, err := f.CoreV1().Nodes().Patch(f.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	f.must(err)
}

// lasting is the report of a year's certificate with that long to go.
func lasting(left time.Duration, findings ...ReportedFinding) NodeReport {
	end := now.Add(left)
	return NodeReport{Rotation: new(true), NotBefore: end.Add(-testpki.Year), Expires: end, NextStartExpires: end, Findings: findings}
}

func lease(namespace, name string, age time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &name, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(now.Add(-age))),
		},
	}
}

type csrEdit func(*certificatesv1.CertificateSigningRequest)

// csr adds a node's Pending request for a client certificate, as changed by the edits.
func (f *fixture) csr(node string, age time.Duration, edits ...csrEdit) {
	request, err := cert.MakeCSR(testCA.Key, &pkix.Name{CommonName: "system:node:" + node}, nil, nil)
	f.must(err)
	f.csrs++
	csr := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("csr-", f.csrs), CreationTimestamp: metav1.NewTime(now.Add(-age))},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Username: "system:node:" + node, Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
		},
	}
	for _, edit := range edits {
		edit(csr)
	}
	f.add(csr)
}

func byToken(csr *certificatesv1.CertificateSigningRequest) {
	csr.Spec.Username = "system:bootstrap:abcdef"
}

func signer(name string) csrEdit {
	return func(csr *certificatesv1.CertificateSigningRequest) { csr.Spec.SignerName = name }
}

func marked(kind certificatesv1.RequestConditionType) csrEdit {
	return func(csr *certificatesv1.CertificateSigningRequest) {
		csr.Status.Conditions = append(csr.Status.Conditions,
			certificatesv1.CertificateSigningRequestCondition{Type: kind, Status: corev1.ConditionTrue, Reason: "Policy"})
	}
}

func issuedFor(left time.Duration) csrEdit {
	return func(csr *certificatesv1.CertificateSigningRequest) {
		csr.Status.Certificate = testCA.Issue(testpki.Spec{NotBefore: now.Add(-day), NotAfter: now.Add(left)}).CertPEM()
	}
}

// summarize gives "code/severity" for each finding.
func summarize(findings []diagnosis.Finding) string {
	var all []string
	for _, finding := range findings {
		all = append(all, fmt.Sprintf("%s/%s", finding.Code, finding.Severity))
	}
	return fmt.Sprint(all)
}
