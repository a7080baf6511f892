package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Kubernetes before 1.19 serves only v1beta1. Every field used here is the same in both, which
// lets one type serve; client-go's own CSR helpers speak only v1.
var csrVersions = []string{"v1", "v1beta1"}

const (
	csrPageSize = 500
	csrMaxPages = 10
)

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

// CSR is a certificate signing request as the API server holds it.
type CSR struct {
	Name        string
	State       CSRState
	Reason      string // why it was denied or failed
	Certificate []byte
}

// SubmitCSR asks for a kubelet client certificate. A request of that name that exists already stands.
func (c *Client) SubmitCSR(ctx context.Context, name string, requestPEM []byte) error {
	_, err := c.inServedVersion(ctx, func(version string) (*rest.Request, error) {
		body, err := json.Marshal(certificatesv1.CertificateSigningRequest{
			TypeMeta:   metav1.TypeMeta{APIVersion: certificatesv1.GroupName + "/" + version, Kind: "CertificateSigningRequest"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				Request:    requestPEM,
				SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
				// Old approvers want exactly these three, and new ones allow them.
				Usages: []certificatesv1.KeyUsage{
					certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageClientAuth,
				},
			},
		})
		return c.csrRequest("POST", version).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), err
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// CSR reads one request.
func (c *Client) CSR(ctx context.Context, name string) (CSR, error) {
	body, err := c.inServedVersion(ctx, func(version string) (*rest.Request, error) {
		return c.csrRequest("GET", version).Suffix(name), nil
	})
	var object certificatesv1.CertificateSigningRequest
	if err == nil {
		err = json.Unmarshal(body, &object)
	}
	return summarize(&object), err
}

// UnsignedCSRs lists the client requests of user that have no certificate, among the first 5,000.
func (c *Client) UnsignedCSRs(ctx context.Context, user string) ([]CSR, error) {
	var unsigned []CSR
	var next string
	for range csrMaxPages {
		body, err := c.inServedVersion(ctx, func(version string) (*rest.Request, error) {
			return c.csrRequest("GET", version).Param("limit", strconv.Itoa(csrPageSize)).Param("continue", next), nil
		})
		var page certificatesv1.CertificateSigningRequestList
		if err == nil {
			err = json.Unmarshal(body, &page)
		}
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			object := &page.Items[i]
			forClient := slices.Contains(object.Spec.Usages, certificatesv1.UsageClientAuth)
			if csr := summarize(object); object.Spec.Username == user && forClient && csr.State != CSRIssued {
				unsigned = append(unsigned, csr)
			}
		}
		if next = page.Continue; next == "" {
			break
		}
	}
	return unsigned, nil
}

func (c *Client) csrRequest(verb, version string) *rest.Request {
	return c.api.CertificatesV1().RESTClient().Verb(verb).AbsPath("/apis", certificatesv1.GroupName, version, "certificatesigningrequests")
}

func (c *Client) inServedVersion(ctx context.Context, build func(version string) (*rest.Request, error)) (body []byte, err error) {
	for _, version := range csrVersions {
		var request *rest.Request
		if request, err = build(version); err != nil {
			break
		}
		result := request.Do(ctx)
		body, _ = result.Raw()
		if err = result.Error(); !apierrors.IsNotFound(err) {
			break
		}
	}
	return body, err
}

func summarize(object *certificatesv1.CertificateSigningRequest) CSR {
	csr := CSR{Name: object.Name, State: CSRPending}
	for _, condition := range object.Status.Conditions {
		switch condition.Type {
		case certificatesv1.CertificateDenied:
			return CSR{Name: object.Name, State: CSRDenied, Reason: condition.Message}
		case certificatesv1.CertificateFailed:
			return CSR{Name: object.Name, State: CSRFailed, Reason: condition.Message}
		case certificatesv1.CertificateApproved:
			csr.State = CSRApproved
		}
	}
	if len(object.Status.Certificate) > 0 {
		csr.State, csr.Certificate = CSRIssued, object.Status.Certificate
	}
	return csr
}
