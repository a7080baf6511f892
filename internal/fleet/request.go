package fleet

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

const listCSRs = "list certificatesigningrequests.certificates.k8s.io"

// request is what is kept of one kubelet CSR.
type request struct {
	name     string
	reason   string    // why it was denied or failed
	created  time.Time // by the API server's clock
	state    kube.CSRState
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

func (c *Client) listRequests(ctx context.Context, counted func()) (requestLog, error) {
	log := requestLog{}
	err := kube.EachCSR(ctx, c.api, kube.All, func(csr kube.CSR) {
		log.add(csr)
		counted()
	})
	return log, err
}

// add notes a kubelet's CSR, and ignores any other.
func (l requestLog) add(csr kube.CSR) {
	if !csr.ForKubeletClient() && !csr.ForKubeletServing() {
		return
	}
	node, byNode := strings.CutPrefix(csr.Username, constants.NodesUserPrefix)
	if !byNode {
		node = requestedNode(csr.Request)
	}
	if node == "" {
		return
	}
	key := requestKey{node, csr.ForKubeletServing()}
	series := l[key]
	if series == nil {
		series = &requestSeries{}
		l[key] = series
	}
	switch {
	case csr.State != kube.CSRIssued:
		_, requeued := csr.Annotations[requeueAnnotation]
		series.unanswered = append(series.unanswered, request{csr.Name, csr.Reason, csr.Created, csr.State, byNode, requeued})
	case csr.Created.After(series.issuedAt):
		series.issuedAt, series.certificate = csr.Created, csr.Certificate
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
