package cluster

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// RequeueAnnotation marks a CSR that the controller manager has been prompted to look at again.
const RequeueAnnotation = api.Domain + "/requeued"

// ListCSRs is the permission that ListRequests needs.
const ListCSRs = "list certificatesigningrequests.certificates.k8s.io"

// Request is what is kept of one kubelet CSR.
type Request struct {
	Name     string
	Reason   string    // why it was denied or failed
	Created  time.Time // by the API server's clock
	State    kube.CSRState
	ByNode   bool // asked with the node's own identity, not with a token
	Requeued bool
}

// RequestKey names one series of requests: a kubelet asks again and again until it gets its certificate.
type RequestKey struct {
	Node    string
	Serving bool
	// Foreign marks the requests that the node's recovery token has made for anything but the node's client certificate.
	Foreign bool
}

// RequestSeries is the outcome of one kubelet's requests for one kind of certificate.
type RequestSeries struct {
	issuedAt    time.Time // when the newest Request that got a certificate was made
	certificate []byte
	unanswered  []Request
}

// RequestLog holds the series of all kubelets.
type RequestLog map[RequestKey]*RequestSeries

// ListRequests reads all CSRs, and calls counted for each.
func (c *Client) ListRequests(ctx context.Context, counted func()) (RequestLog, error) {
	log := RequestLog{}
	err := kube.EachCSR(ctx, c.API, kube.All, func(csr kube.CSR) {
		log.add(csr)
		counted()
	})
	return log, err
}

// add notes the CSR of a kubelet or a recovery token, and ignores any other.
func (l RequestLog) add(csr kube.CSR) {
	node, byNode := strings.CutPrefix(csr.Username, constants.NodesUserPrefix)
	foreign := slices.Contains(csr.Groups, api.RecoveringGroup) && (!csr.ForKubeletClient() || requestedSubject(csr.Request).String() != pki.NodeSubject(node).String())
	if !foreign && !csr.ForKubeletClient() && !csr.ForKubeletServing() {
		return
	}
	if !byNode {
		var named bool
		if node, named = strings.CutPrefix(requestedSubject(csr.Request).CommonName, constants.NodesUserPrefix); !named {
			return
		}
	}
	if node == "" {
		return
	}
	key := RequestKey{node, csr.ForKubeletServing() && !foreign, foreign}
	series := l[key]
	if series == nil {
		series = &RequestSeries{}
		l[key] = series
	}
	switch {
	case csr.State != kube.CSRIssued || foreign:
		_, requeued := csr.Annotations[RequeueAnnotation]
		series.unanswered = append(series.unanswered, Request{csr.Name, csr.Reason, csr.Created, csr.State, byNode, requeued})
	case csr.Created.After(series.issuedAt):
		series.issuedAt, series.certificate = csr.Created, csr.Certificate
	}
}

// Open returns the unanswered requests that are newer than the last request that got a certificate, oldest first.
func (s *RequestSeries) Open() []Request {
	if s == nil {
		return nil
	}
	open := slices.DeleteFunc(slices.Clone(s.unanswered), func(r Request) bool { return !r.Created.After(s.issuedAt) })
	slices.SortStableFunc(open, func(a, b Request) int { return a.Created.Compare(b.Created) })
	return open
}

// Expiry returns when the newest issued certificate expires, or zero if there is none.
func (s *RequestSeries) Expiry() time.Time {
	if s == nil {
		return time.Time{}
	}
	chain, err := certutil.ParseCertsPEM(s.certificate)
	if err != nil {
		return time.Time{}
	}
	return chain[0].NotAfter
}

// requestedSubject returns the subject of a PEM request, or the zero value.
func requestedSubject(requestPEM []byte) pkix.Name {
	if block, _ := pem.Decode(requestPEM); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			return parsed.Subject
		}
	}
	return pkix.Name{}
}
