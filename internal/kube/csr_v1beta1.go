package kube

import (
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
)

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
