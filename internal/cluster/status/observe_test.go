package status

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// serve answers in protobuf, with 404 for nil, to a client whose clock is a year fast.
func serve(t *testing.T, answer func(*http.Request) runtime.Object) *cluster.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
			t.Errorf("%s asks for %s", r.URL, r.Header.Get("Accept"))
		}
		w.Header().Set("Date", testcluster.Now.Format(http.TimeFormat))
		object := answer(r)
		if object == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		if status, ok := object.(*metav1.Status); ok {
			w.WriteHeader(int(status.Code))
		}
		kinds, _, _ := scheme.Scheme.ObjectKinds(object)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		_ = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, w) // the client may have hung up
	}))
	t.Cleanup(server.Close)
	client, err := cluster.NewClient(&rest.Config{Host: server.URL}, func() time.Time { return testcluster.Now.Add(365 * testpki.Day) })
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// oldCluster has 1,200 Nodes, and serves CSRs as Kubernetes 1.17 does.
func oldCluster(r *http.Request) runtime.Object {
	switch path := r.URL.Path; {
	case path == "/api/v1/nodes":
		first, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		list := &corev1.NodeList{}
		for i := first; i < min(first+limit, 1200); i++ {
			list.Items = append(list.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("w", i)}})
		}
		if limit > 0 && first+limit < 1200 {
			list.Continue = strconv.Itoa(first + limit)
		}
		return list
	case strings.Contains(path, "v1beta1/certificatesigningrequests"):
		csr := func(age time.Duration, usage certificatesv1beta1.KeyUsage, conditions ...certificatesv1beta1.CertificateSigningRequestCondition) certificatesv1beta1.CertificateSigningRequest {
			return certificatesv1beta1.CertificateSigningRequest{
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(testcluster.Now.Add(-age))},
				Spec:       certificatesv1beta1.CertificateSigningRequestSpec{Username: fmt.Sprint("system:node:", age), Usages: []certificatesv1beta1.KeyUsage{usage}},
				Status:     certificatesv1beta1.CertificateSigningRequestStatus{Conditions: conditions},
			}
		}
		return &certificatesv1beta1.CertificateSigningRequestList{Items: []certificatesv1beta1.CertificateSigningRequest{
			csr(time.Second, certificatesv1beta1.UsageClientAuth), // overdue only by the client's clock
			csr(time.Hour, certificatesv1beta1.UsageServerAuth),
			csr(time.Hour, certificatesv1beta1.UsageClientAuth, certificatesv1beta1.CertificateSigningRequestCondition{Type: "Approved"}),
		}}
	case strings.HasSuffix(path, "/leases"):
		return &coordinationv1.LeaseList{}
	case strings.HasSuffix(path, "/subjectaccessreviews"):
		return &authorizationv1.SubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: true}}
	}
	return nil
}

func TestObservePagesThroughAnOldClusterByItsClock(t *testing.T) {
	var last Progress
	snapshot, err := Observe(t.Context(), serve(t, oldCluster), func(p Progress) { last = p })
	if err != nil {
		t.Fatal(err)
	}
	status := snapshot.Status(Filter{})
	if len(status.Nodes) != 1200 || last != (Progress{Nodes: 1200, CSRs: 3}) || !status.Time.Equal(testcluster.Now) {
		t.Errorf("got %d nodes at %v after progress %+v", len(status.Nodes), status.Time, last)
	}
	if got, want := summarize(status.Findings), "[CSRNotSigned/error ServingCSRNotApproved/warning ClusterNotChecked/info]"; got != want {
		t.Errorf("findings are %s, want %s", got, want)
	}
}

func TestAListThatBreaksOffIsAnError(t *testing.T) {
	for reason, test := range map[metav1.StatusReason]struct {
		code int32
		next string
	}{
		metav1.StatusReasonExpired:       {http.StatusGone, "again"},
		metav1.StatusReasonUnauthorized:  {http.StatusUnauthorized, "copy /etc/kubernetes/admin.conf"},
		metav1.StatusReasonInternalError: {http.StatusInternalServerError, "kubectl get nodes"},
	} {
		client := serve(t, func(r *http.Request) runtime.Object {
			if r.URL.Query().Has("continue") {
				return &metav1.Status{Status: metav1.StatusFailure, Code: test.code, Reason: reason}
			}
			return oldCluster(r)
		})
		_, err := Observe(t.Context(), client, func(Progress) {})
		if err == nil || !strings.Contains(err.Error(), "cannot list nodes") || !strings.Contains(remedy.Of(err), test.next) {
			t.Errorf("%s: got %v, then %q", reason, err, remedy.Of(err))
		}
	}
}

// withHeavyNodes is oldCluster with an annotation of the given size on its first count Nodes.
func withHeavyNodes(count, size int) func(*http.Request) runtime.Object {
	ballast := map[string]string{"ballast": strings.Repeat("x", size)}
	return func(r *http.Request) runtime.Object {
		object := oldCluster(r)
		if list, ok := object.(*corev1.NodeList); ok && !r.URL.Query().Has("continue") {
			for i := range min(count, len(list.Items)) {
				list.Items[i].Annotations = ballast
			}
		}
		return object
	}
}

func TestAPagePastTheLimitIsReadInSmallerOnes(t *testing.T) {
	snapshot, err := Observe(t.Context(), serve(t, withHeavyNodes(500, 40<<10)), func(Progress) {})
	if err != nil || len(snapshot.nodes) != 1200 {
		t.Errorf("not every Node was read: %v", err)
	}
}

func TestAReplyThatStaysPastTheLimitIsRefused(t *testing.T) {
	client := serve(t, withHeavyNodes(1, 16<<20))
	_, err := Observe(t.Context(), client, func(Progress) {})
	want := "cannot list nodes at " + client.Server + ": the reply is larger than the limit of 16 MiB"
	if err == nil || err.Error() != want || !strings.Contains(remedy.Of(err), "is the API server") {
		t.Errorf("got %v, then %q", err, remedy.Of(err))
	}
}
