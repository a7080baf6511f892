package kube

import (
	"context"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Kubernetes before 1.19 serves CSRs only as v1beta1, and client-go's own CSR helpers speak only v1.
// So each request in this file is made again as v1beta1 if v1 is not found.

// maxCSRsSearched keeps a node from reading all of a large cluster's backlog.
const maxCSRsSearched = 5000

// CSRState is how far a certificate signing request has come.
type CSRState string

// The states of a request.
const (
	CSRPending  CSRState = "pending"
	CSRApproved CSRState = "approved but not signed"
	CSRDenied   CSRState = "denied"
	CSRFailed   CSRState = "failed"
	CSRIssued   CSRState = "issued"
)

// CSR is a certificate signing request as the API server holds it, in either version of the API.
type CSR struct {
	Name        string
	Annotations map[string]string
	Created     time.Time // by the API server's clock
	Username    string    // who asked
	Groups      []string  // of the user who asked
	SignerName  string
	Request     []byte // in PEM

	State       CSRState
	Reason      string // why it was denied or failed
	Certificate []byte // in PEM, if it is issued
}

// ForKubeletClient reports whether it asks for a kubelet's client certificate.
func (c CSR) ForKubeletClient() bool {
	return c.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName
}

// ForKubeletServing reports whether it asks for a kubelet's serving certificate.
func (c CSR) ForKubeletServing() bool { return c.SignerName == certificatesv1.KubeletServingSignerName }

// SubmitCSR requests a kubelet's client or serving certificate. If a CSR with that name already exists, it is kept and
// there is no error.
// With metav1.DryRunAll, the API server authorizes and admits the request, but does not store it.
func (c *Client) SubmitCSR(ctx context.Context, name string, request pki.Request, dryRun ...string) error {
	requestPEM, err := request.PEM()
	if err != nil {
		return err
	}
	signer, usage := certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth
	if request.ForServing() {
		signer, usage = certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth
	}
	options := metav1.CreateOptions{DryRun: dryRun}
	object := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: requestPEM, SignerName: signer,
			// Old approvers want exactly these three, and new ones allow them.
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, usage},
		},
	}
	_, err = c.api.CertificatesV1().CertificateSigningRequests().Create(ctx, object, options)
	if apierrors.IsNotFound(err) {
		_, err = c.api.CertificatesV1beta1().CertificateSigningRequests().Create(ctx, toV1beta1(object), options)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// CSR reads one request.
func (c *Client) CSR(ctx context.Context, name string) (CSR, error) {
	object, err := c.api.CertificatesV1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		var old *certificatesv1beta1.CertificateSigningRequest
		if old, err = c.api.CertificatesV1beta1().CertificateSigningRequests().Get(ctx, name, metav1.GetOptions{}); err == nil {
			object = fromV1beta1(old)
		}
	}
	if err != nil {
		return CSR{}, err
	}
	return newCSR(object), nil
}

// UnsignedCSRs lists the kubelet client requests of user that have no certificate, among the first 5,000.
func (c *Client) UnsignedCSRs(ctx context.Context, user string) ([]CSR, error) {
	var unsigned []CSR
	err := EachCSR(ctx, c.api, maxCSRsSearched, func(csr CSR) {
		if csr.Username == user && csr.ForKubeletClient() && csr.State != CSRIssued {
			unsigned = append(unsigned, csr)
		}
	})
	return unsigned, err
}

// EachCSR is Each for the cluster's requests.
func EachCSR(ctx context.Context, api kubernetes.Interface, most int64, visit func(CSR)) error {
	err := Each(ctx, api.CertificatesV1().CertificateSigningRequests().List, most,
		func(object *certificatesv1.CertificateSigningRequest) { visit(newCSR(object)) })
	if apierrors.IsNotFound(err) {
		err = Each(ctx, api.CertificatesV1beta1().CertificateSigningRequests().List, most,
			func(old *certificatesv1beta1.CertificateSigningRequest) { visit(newCSR(fromV1beta1(old))) })
	}
	return err
}

// PatchCSR applies a JSON merge patch to a request.
func PatchCSR(ctx context.Context, api kubernetes.Interface, name string, patch []byte) error {
	_, err := api.CertificatesV1().CertificateSigningRequests().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.CertificatesV1beta1().CertificateSigningRequests().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func newCSR(object *certificatesv1.CertificateSigningRequest) CSR {
	csr := CSR{
		Name: object.Name, Annotations: object.Annotations, Created: object.CreationTimestamp.Time,
		Username: object.Spec.Username, Groups: object.Spec.Groups, SignerName: object.Spec.SignerName, Request: object.Spec.Request,
	}
	csr.State, csr.Reason = stateOf(object.Status)
	if csr.State == CSRIssued {
		csr.Certificate = object.Status.Certificate
	}
	return csr
}

func stateOf(status certificatesv1.CertificateSigningRequestStatus) (state CSRState, reason string) {
	state = CSRPending
	for _, condition := range status.Conditions {
		if condition.Status == corev1.ConditionFalse || condition.Status == corev1.ConditionUnknown {
			continue // an empty status, from before 1.19, means true
		}
		reason := strings.Trim(condition.Reason+": "+condition.Message, ": ")
		switch condition.Type {
		case certificatesv1.CertificateDenied:
			return CSRDenied, reason
		case certificatesv1.CertificateFailed:
			return CSRFailed, reason
		case certificatesv1.CertificateApproved:
			state = CSRApproved
		}
	}
	if len(status.Certificate) > 0 {
		return CSRIssued, ""
	}
	return state, ""
}

// toV1beta1 converts the fields that SubmitCSR sets.
func toV1beta1(csr *certificatesv1.CertificateSigningRequest) *certificatesv1beta1.CertificateSigningRequest {
	old := &certificatesv1beta1.CertificateSigningRequest{ObjectMeta: csr.ObjectMeta}
	old.Spec.Request, old.Spec.SignerName = csr.Spec.Request, &csr.Spec.SignerName
	for _, usage := range csr.Spec.Usages {
		old.Spec.Usages = append(old.Spec.Usages, certificatesv1beta1.KeyUsage(usage))
	}
	return old
}

// fromV1beta1 converts the fields that newCSR reads.
func fromV1beta1(old *certificatesv1beta1.CertificateSigningRequest) *certificatesv1.CertificateSigningRequest {
	csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: old.ObjectMeta}
	csr.Spec.Request, csr.Spec.Username, csr.Status.Certificate = old.Spec.Request, old.Spec.Username, old.Status.Certificate
	csr.Spec.Groups = old.Spec.Groups
	// Before 1.18 a request names no signer, and only its usages say what it is for.
	switch {
	case old.Spec.SignerName != nil:
		csr.Spec.SignerName = *old.Spec.SignerName
	case slices.Contains(old.Spec.Usages, certificatesv1beta1.UsageServerAuth):
		csr.Spec.SignerName = certificatesv1.KubeletServingSignerName
	case slices.Contains(old.Spec.Usages, certificatesv1beta1.UsageClientAuth):
		csr.Spec.SignerName = certificatesv1.KubeAPIServerClientKubeletSignerName
	}
	for _, condition := range old.Status.Conditions {
		csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
			Type: certificatesv1.RequestConditionType(condition.Type), Status: condition.Status,
			Reason: condition.Reason, Message: condition.Message,
		})
	}
	return csr
}
