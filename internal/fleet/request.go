package fleet

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

type requestState uint8

const (
	pending requestState = iota
	approved
	denied
	signingFailed
	issued
)

// request is what is kept of one kubelet CSR.
type request struct {
	name     string
	reason   string    // why it was denied or failed
	created  time.Time // by the API server's clock
	state    requestState
	byNode   bool // asked with the node's own identity, not with a token
	requeued bool
}

// requestKey names one series of requests: a kubelet asks again and again until it gets its certificate.
type requestKey struct {
	node    string
	serving bool
}

type requestSeries struct {
	issuedAt    time.Time // when the newest request that got a certificate was made
	certificate []byte
	unanswered  []request
}

type requestLog map[requestKey]*requestSeries

// add notes a kubelet's CSR, and ignores any other.
func (l requestLog) add(csr *certificatesv1.CertificateSigningRequest) {
	serving := csr.Spec.SignerName == certificatesv1.KubeletServingSignerName
	if !serving && csr.Spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName {
		return
	}
	node, byNode := strings.CutPrefix(csr.Spec.Username, constants.NodesUserPrefix)
	if !byNode {
		node = requestedNode(csr.Spec.Request)
	}
	if node == "" {
		return
	}
	key := requestKey{node, serving}
	series := l[key]
	if series == nil {
		series = &requestSeries{}
		l[key] = series
	}
	state, reason := stateOf(csr)
	switch created := csr.CreationTimestamp.Time; {
	case state != issued:
		_, requeued := csr.Annotations[requeueAnnotation]
		series.unanswered = append(series.unanswered, request{csr.Name, reason, created, state, byNode, requeued})
	case created.After(series.issuedAt):
		series.issuedAt, series.certificate = created, csr.Status.Certificate
	}
}

// open returns the requests, oldest first, that no later certificate has made moot.
func (s *requestSeries) open() []request {
	if s == nil {
		return nil
	}
	open := slices.DeleteFunc(slices.Clone(s.unanswered), func(r request) bool { return !r.created.After(s.issuedAt) })
	slices.SortStableFunc(open, func(a, b request) int { return a.created.Compare(b.created) })
	return open
}

// expiry is the end of the newest certificate issued, or zero.
func (s *requestSeries) expiry() time.Time {
	if s == nil {
		return time.Time{}
	}
	certificate, err := x509.ParseCertificate(firstBlock(s.certificate))
	if err != nil {
		return time.Time{}
	}
	return certificate.NotAfter
}

func stateOf(csr *certificatesv1.CertificateSigningRequest) (requestState, string) {
	state := pending
	for _, condition := range csr.Status.Conditions {
		if condition.Status == corev1.ConditionFalse || condition.Status == corev1.ConditionUnknown {
			continue // an empty status, from before 1.19, means true
		}
		reason := strings.Trim(condition.Reason+": "+condition.Message, ": ")
		switch condition.Type {
		case certificatesv1.CertificateDenied:
			return denied, reason
		case certificatesv1.CertificateFailed:
			return signingFailed, reason
		case certificatesv1.CertificateApproved:
			state = approved
		}
	}
	if len(csr.Status.Certificate) > 0 {
		return issued, ""
	}
	return state, ""
}

// requestedNode returns the node that a PEM request names, or "".
func requestedNode(requestPEM []byte) string {
	parsed, err := x509.ParseCertificateRequest(firstBlock(requestPEM))
	if err != nil {
		return ""
	}
	if node, ok := strings.CutPrefix(parsed.Subject.CommonName, constants.NodesUserPrefix); ok {
		return node
	}
	return ""
}

func firstBlock(data []byte) []byte {
	if block, _ := pem.Decode(data); block != nil {
		return block.Bytes
	}
	return nil
}
