// Package testcluster is a stock kubeadm cluster in client-go's fake, for the commands that work on a whole one.
package testcluster

import (
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"path"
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
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// The names of kubeadm's bindings.
const (
	RotationBinding  = "kubeadm:node-autoapprove-certificate-rotation"
	BootstrapBinding = "kubeadm:node-autoapprove-bootstrap"
	PostBinding      = "kubeadm:kubelet-bootstrap"
	GetNodesBinding  = "kubeadm:get-nodes"
)

// Now is the time in every such cluster.
var (
	Now    = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	testCA = testpki.NewCA(testpki.Spec{})
)

// binding is one of kubeadm's, and the resource that its role is for.
type binding struct{ name, role, group, resource string }

var stock = []binding{
	{RotationBinding, constants.NodeSelfCSRAutoApprovalClusterRoleName, constants.NodesGroup, "certificatesigningrequests/selfnodeclient"},
	{BootstrapBinding, constants.CSRAutoApprovalClusterRoleName, constants.NodeBootstrapTokenAuthGroup, "certificatesigningrequests/nodeclient"},
	{PostBinding, constants.NodeBootstrapperClusterRoleName, constants.NodeBootstrapTokenAuthGroup, "certificatesigningrequests"},
	{GetNodesBinding, constants.GetNodesClusterRoleName, constants.NodeBootstrapTokenAuthGroup, "nodes"},
}

// Fixture is a stock kubeadm cluster with no nodes yet.
type Fixture struct {
	*fake.Clientset
	T    *testing.T
	csrs int
}

// New returns the cluster.
func New(t *testing.T) *Fixture {
	f := &Fixture{Clientset: fake.NewSimpleClientset(), T: t}
	for _, b := range stock {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: b.role}}
		if b.name == GetNodesBinding {
			role.Rules = []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"nodes"}}}
		}
		f.Add(role, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: b.name},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: b.group}},
		})
	}
	f.Add(Lease(metav1.NamespaceSystem, "kube-controller-manager", time.Second))
	f.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview)
		review.Status.Allowed = f.authorize(review.Spec)
		return true, review, nil
	})
	f.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return isDryRun(action), nil, nil
	})
	return f
}

// authorize is RBAC for a few roles: it goes by role and subject, not by a binding's name.
func (f *Fixture) authorize(spec authorizationv1.SubjectAccessReviewSpec) bool {
	resource := path.Join(spec.ResourceAttributes.Resource, spec.ResourceAttributes.Subresource)
	role := map[string]string{"secrets": "system:node", "*": "cluster-admin"}[resource]
	if role == "" {
		role = stock[slices.IndexFunc(stock, func(b binding) bool { return b.resource == resource })].role
	}
	list, err := f.Tracker().List(rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "")
	f.Must(err)
	return slices.ContainsFunc(list.(*rbacv1.ClusterRoleBindingList).Items, func(b rbacv1.ClusterRoleBinding) bool {
		return b.RoleRef.Name == role && slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool { return slices.Contains(spec.Groups, s.Name) })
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

// Writes lists the requests that changed something since the last call.
func (f *Fixture) Writes() []string {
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

// Client talks to it.
func (f *Fixture) Client() *cluster.Client {
	return &cluster.Client{API: f, Metadata: metadataView{fixture: f}, Server: "https://127.0.0.1:6443", Clock: kube.ServerClock{Local: func() time.Time { return Now }}}
}

// Must ends the test after an error.
func (f *Fixture) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// Add stores objects.
func (f *Fixture) Add(objects ...runtime.Object) {
	for _, object := range objects {
		f.Must(f.Tracker().Add(object))
	}
}

// Forbid refuses a kind of request.
func (f *Fixture) Forbid(verb, resource string) {
	f.PrependReactor(verb, resource, func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no"))
	})
}

// Unbind deletes ClusterRoleBindings.
func (f *Fixture) Unbind(names ...string) {
	for _, name := range names {
		f.Must(f.Tracker().Delete(rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings"), "", name))
	}
}

// StopController leaves the controller manager's Lease an hour old.
func (f *Fixture) StopController() {
	_, err := f.CoordinationV1().Leases(metav1.NamespaceSystem).Update(f.T.Context(), Lease(metav1.NamespaceSystem, "kube-controller-manager", time.Hour), metav1.UpdateOptions{})
	f.Must(err)
}

// Node adds a Node whose kubelet renewed its Lease that long ago.
func (f *Fixture) Node(name string, ready corev1.ConditionStatus, heard time.Duration) {
	f.Add(Lease(corev1.NamespaceNodeLease, name, heard), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	})
}

// Publish puts an agent's report on a Node.
func (f *Fixture) Publish(name string, report api.NodeReport, age time.Duration) {
	patch, err := report.Patch(nil, Now.Add(-age))
	f.Must(err)
	_, err = f.CoreV1().Nodes().PatchStatus(f.T.Context(), name, patch)
	f.Must(err)
}

// PublishAsTimer puts a timer's report on a Node, as a run that long ago would have. It returns whether it wrote.
func (f *Fixture) PublishAsTimer(name string, update api.TimerUpdate, age time.Duration) bool {
	node, err := f.CoreV1().Nodes().Get(f.T.Context(), name, metav1.GetOptions{})
	f.Must(err)
	patch, err := update.Patch(node, Now.Add(-age))
	if f.Must(err); patch != nil {
		_, err = f.CoreV1().Nodes().PatchStatus(f.T.Context(), name, patch)
		f.Must(err)
	}
	return patch != nil
}

// Annotate replaces the report's annotation alone.
func (f *Fixture) Annotate(name, value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, api.ReportAnnotation, value)
	_, err := f.CoreV1().Nodes().Patch(f.T.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	f.Must(err)
}

// Lasting is the report of a year's certificate with that long to go.
func Lasting(left time.Duration, findings ...api.ReportedFinding) api.NodeReport {
	end := Now.Add(left)
	return api.NodeReport{Rotation: new(true), NotBefore: end.Add(-testpki.Year), Expires: end, NextStartExpires: end, Findings: findings}
}

// Lease was renewed that long ago.
func Lease(namespace, name string, age time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &name, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(Now.Add(-age))),
		},
	}
}

// CSREdit changes a request.
type CSREdit func(*certificatesv1.CertificateSigningRequest)

// CSR adds a node's Pending request for a client certificate, as changed by the edits.
func (f *Fixture) CSR(node string, age time.Duration, edits ...CSREdit) {
	request, err := cert.MakeCSR(testCA.Key, &pkix.Name{CommonName: "system:node:" + node}, nil, nil)
	f.Must(err)
	f.csrs++
	csr := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("csr-", f.csrs), CreationTimestamp: metav1.NewTime(Now.Add(-age))},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Username: "system:node:" + node, Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
		},
	}
	for _, edit := range edits {
		edit(csr)
	}
	f.Add(csr)
}

// ByToken has a bootstrap token ask.
func ByToken(csr *certificatesv1.CertificateSigningRequest) {
	csr.Spec.Username = "system:bootstrap:abcdef"
}

// Signer names another signer.
func Signer(name string) CSREdit {
	return func(csr *certificatesv1.CertificateSigningRequest) { csr.Spec.SignerName = name }
}

// Marked adds a condition.
func Marked(kind certificatesv1.RequestConditionType) CSREdit {
	return func(csr *certificatesv1.CertificateSigningRequest) {
		csr.Status.Conditions = append(csr.Status.Conditions,
			certificatesv1.CertificateSigningRequestCondition{Type: kind, Status: corev1.ConditionTrue, Reason: "Policy"})
	}
}

// IssuedFor adds a certificate with that long to go.
func IssuedFor(left time.Duration) CSREdit {
	return func(csr *certificatesv1.CertificateSigningRequest) {
		csr.Status.Certificate = testCA.Issue(testpki.Spec{NotBefore: Now.Add(-testpki.Day), NotAfter: Now.Add(left)}).CertPEM()
	}
}

// EditBinding changes a ClusterRoleBinding.
func (f *Fixture) EditBinding(name string, edit func(*rbacv1.ClusterRoleBinding)) {
	binding, err := f.RbacV1().ClusterRoleBindings().Get(f.T.Context(), name, metav1.GetOptions{})
	f.Must(err)
	edit(binding)
	_, err = f.RbacV1().ClusterRoleBindings().Update(f.T.Context(), binding, metav1.UpdateOptions{})
	f.Must(err)
}
