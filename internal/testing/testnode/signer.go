package testnode

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// Verdict is what becomes of a CSR that has none yet.
type Verdict string

// The verdicts.
const (
	Sign Verdict = ""
	Pend Verdict = "pend"
	Deny Verdict = "deny"
)

func (s *Server) serveCSR(w http.ResponseWriter, r *http.Request) {
	if (r.PathValue("version") == "v1beta1") != s.behaviour.Old {
		http.NotFound(w, r)
		return
	}
	request := &certificatesv1.CertificateSigningRequest{}
	request.Name = r.PathValue("name")
	if r.Method == http.MethodPost {
		check(json.NewDecoder(r.Body).Decode(request))
	}
	known := slices.IndexFunc(s.csrs, func(csr *certificatesv1.CertificateSigningRequest) bool { return csr.Name == request.Name })

	switch {
	case r.Method == http.MethodPost && known >= 0:
		http.Error(w, "already exists", http.StatusConflict)
	case r.Method == http.MethodPost && r.URL.Query().Has("dryRun"):
		reply(w, request)
	case r.Method == http.MethodPost:
		request.Spec.Username = s.user(r)
		s.csrs = append(s.csrs, request)
		reply(w, request)
	case known >= 0 && s.behaviour.FailsCSRReads:
		http.Error(w, "etcdserver: request timed out", http.StatusInternalServerError)
	case known >= 0:
		s.decide(s.csrs[known])
		reply(w, s.csrs[known])
	case request.Name == "":
		var list certificatesv1.CertificateSigningRequestList
		for _, csr := range s.csrs {
			list.Items = append(list.Items, *csr)
		}
		reply(w, list)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) decide(csr *certificatesv1.CertificateSigningRequest) {
	if len(csr.Status.Conditions) > 0 {
		return
	}
	if csr.Spec.SignerName == certificatesv1.KubeletServingSignerName && !s.behaviour.ApprovesServing {
		return
	}
	switch s.behaviour.Verdict {
	case Deny:
		// A denier writes what it likes.
		csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateDenied, Message: "no\x1b[2J\nforged"}}
	case Sign:
		block, _ := pem.Decode(csr.Spec.Request)
		now := time.Now().Add(s.behaviour.SignerSkew)
		notBefore, notAfter := now.Add(-5*time.Minute), now.Add(cmp.Or(s.behaviour.Lifetime, testpki.Year))
		csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved}}
		csr.Status.Certificate = cmp.Or(s.behaviour.Signer, s.ca).Sign(must(x509.ParseCertificateRequest(block.Bytes)), notBefore, notAfter).CertPEM()
	}
}
