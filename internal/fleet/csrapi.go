package fleet

import (
	"context"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Clusters before 1.19 serve CSRs only as v1beta1. This file hides that from the rest.

const listCSRs = "list certificatesigningrequests.certificates.k8s.io"

func (c *Client) listRequests(ctx context.Context, counted func()) (requestLog, error) {
	log := requestLog{}
	add := func(csr *certificatesv1.CertificateSigningRequest) {
		log.add(csr)
		counted()
	}
	err := each(ctx, c.api.CertificatesV1().CertificateSigningRequests().List, add)
	if apierrors.IsNotFound(err) {
		err = each(ctx, c.api.CertificatesV1beta1().CertificateSigningRequests().List,
			func(old *certificatesv1beta1.CertificateSigningRequest) { add(fromV1beta1(old)) })
	}
	return log, err
}

func (c *Client) patchRequest(ctx context.Context, name string, patch []byte) error {
	_, err := c.api.CertificatesV1().CertificateSigningRequests().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = c.api.CertificatesV1beta1().CertificateSigningRequests().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func fromV1beta1(old *certificatesv1beta1.CertificateSigningRequest) *certificatesv1.CertificateSigningRequest {
	csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: old.ObjectMeta}
	csr.Spec.Request, csr.Spec.Username, csr.Status.Certificate = old.Spec.Request, old.Spec.Username, old.Status.Certificate
	switch {
	case old.Spec.SignerName != nil:
		csr.Spec.SignerName = *old.Spec.SignerName
	case slices.Contains(old.Spec.Usages, certificatesv1beta1.UsageServerAuth):
		csr.Spec.SignerName = certificatesv1.KubeletServingSignerName
	default:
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
