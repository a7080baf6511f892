package testnode

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// Token is the bootstrap token that the server accepts.
const Token = "abcdef.0123456789abcdef"

const anonymous = "system:anonymous"

// Behaviour is how the server acts. The zero value is a healthy, modern cluster.
type Behaviour struct {
	Skew       time.Duration // of the server's clock
	SignerSkew time.Duration // of the signer's clock
	Lifetime   time.Duration // of what it signs; a year if zero
	Signer     *testpki.CA   // if not the cluster's CA
	Verdict    Verdict
	// Announcement is what cluster-info says about the CA. Anyone may read it.
	Announcement string
	// KubeadmConfig is the ClusterConfiguration in kubeadm-config. Without one, that ConfigMap does not exist.
	KubeadmConfig string
	// Bindings makes access reviews follow kubeadm's bindings. Otherwise every user may do everything.
	Bindings bool
	// RefusesTokens is for an API server that has loaded a sa.key and a sa.pub that do not match.
	RefusesTokens bool
	// Serving and ClientCAs replace the certificate and the CA that the server was started with.
	Serving           *tls.Certificate
	ClientCAs         []*x509.Certificate
	Forbids           bool // everything, as for a moment after each start
	DropsCertificates bool // as behind a load balancer that ends TLS
	EtcdStalls        bool // every read of an object times out
	FailsCSRReads     bool
	Pods              []corev1.Pod // of all namespaces
	ApprovesServing   bool         // Kubernetes itself approves no CSR for a serving certificate
	Old               bool         // as before 1.19: no SelfSubjectReview, and CSRs in v1beta1 only
}

// Server answers the few questions that a node asks its API server.
type Server struct {
	*httptest.Server
	ca  *testpki.CA
	mux *http.ServeMux

	mutex       sync.Mutex
	behaviour   Behaviour
	csrs        []*certificatesv1.CertificateSigningRequest
	requests    int
	credentials int // requests with a token or a certificate
	enrolment   Enrolment
}

// NewServer starts a server on loopback that trusts ca and presents serving. The caller closes it.
func NewServer(ca *testpki.CA, serving testpki.Pair) *Server {
	return newServer(must(net.Listen("tcp", "127.0.0.1:0")), ca, serving)
}

func newServer(listener net.Listener, ca *testpki.CA, serving testpki.Pair) *Server {
	mux := http.NewServeMux()
	s := &Server{ca: ca, mux: mux}
	mux.HandleFunc("POST /apis/authentication.k8s.io/v1/selfsubjectreviews", s.whoAmI)
	mux.HandleFunc("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", s.mayI)
	mux.HandleFunc("/apis/certificates.k8s.io/{version}/certificatesigningrequests", s.serveCSR)
	mux.HandleFunc("/apis/certificates.k8s.io/{version}/certificatesigningrequests/{name}", s.serveCSR)
	mux.HandleFunc("/api/v1/namespaces/kube-system/configmaps/kubeadm-config", s.serveKubeadmConfig)
	s.Server = &httptest.Server{Listener: listener, Config: &http.Server{}}
	s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.requests++
		if r.Header.Get("Authorization") != "" || len(r.TLS.PeerCertificates) > 0 {
			s.credentials++
		}
		w.Header().Set("Date", s.now().UTC().Format(http.TimeFormat))
		if r.URL.Path == "/api/v1/namespaces/kube-public/configmaps/cluster-info" && s.behaviour.Announcement != "" {
			reply(w, corev1.ConfigMap{Data: map[string]string{"kubeadm-finalize-ca": s.behaviour.Announcement}})
			return
		}
		if user := s.user(r); s.behaviour.Forbids || user == anonymous {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			status := apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("User %q cannot do that", user)).Status() //nolint:staticcheck // the server's own words
			status.Kind, status.APIVersion = "Status", "v1"
			reply(w, status)
			return
		}
		if s.user(r) == "" {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		if s.behaviour.EtcdStalls && r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/api") {
			http.Error(w, "etcdserver: request timed out", http.StatusGatewayTimeout)
			return
		}
		mux.ServeHTTP(w, r)
	})
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // refused handshakes are part of the tests
	protocols := []string{"h2", "http/1.1"}
	s.TLS = &tls.Config{Certificates: []tls.Certificate{serving.TLS()}, ClientAuth: tls.RequestClientCert, NextProtos: protocols}
	s.TLS.GetConfigForClient = func(hello *tls.ClientHelloInfo) (config *tls.Config, _ error) {
		chosen, _ := hello.Conn.(servingConn)
		s.Change(func(b *Behaviour) {
			if pair := cmp.Or(chosen.pair, b.Serving); pair != nil {
				config = &tls.Config{Certificates: []tls.Certificate{*pair}, ClientAuth: tls.RequestClientCert, NextProtos: protocols}
			}
		})
		return config, nil
	}
	s.EnableHTTP2 = true // for etcd's gRPC
	s.StartTLS()
	return s
}

// Change alters the server's behaviour.
func (s *Server) Change(change func(*Behaviour)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.behaviour)
}

// Counts returns how many requests of any kind the server has had, and how many CSRs it holds.
func (s *Server) Counts() (requests, csrs int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.requests, len(s.csrs)
}

// SawCredential reports whether any request has carried a token or a certificate.
func (s *Server) SawCredential() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.credentials > 0
}

func (s *Server) now() time.Time { return time.Now().Add(s.behaviour.Skew) }

func (s *Server) user(r *http.Request) string {
	if r.Header.Get("Authorization") == "Bearer "+Token {
		return "system:bootstrap:abcdef"
	}
	if user := s.recoveringUser(r); user != "" {
		return user
	}
	if s.behaviour.DropsCertificates {
		return anonymous
	}
	chain := r.TLS.PeerCertificates
	if len(chain) == 0 {
		return ""
	}
	options := x509.VerifyOptions{
		Roots: s.ca.Pool(), Intermediates: x509.NewCertPool(), CurrentTime: s.now(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if s.behaviour.ClientCAs != nil {
		options.Roots = x509.NewCertPool()
	}
	for _, ca := range s.behaviour.ClientCAs {
		options.Roots.AddCert(ca)
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return ""
	}
	return chain[0].Subject.CommonName
}

func (s *Server) whoAmI(w http.ResponseWriter, r *http.Request) {
	if s.behaviour.Old {
		http.Error(w, "Forbidden", http.StatusForbidden)
		return
	}
	var review authenticationv1.SelfSubjectReview
	review.Status.UserInfo.Username = s.user(r)
	reply(w, review)
}

func (s *Server) mayI(w http.ResponseWriter, r *http.Request) {
	var review authorizationv1.SelfSubjectAccessReview
	_ = json.NewDecoder(r.Body).Decode(&review) // a review that cannot be read is about a CSR, like most
	review.Status.Allowed = s.behaviour.Verdict != Pend
	if action := review.Spec.ResourceAttributes; action != nil && action.Resource != "certificatesigningrequests" {
		user := map[string]string{"serviceaccounts": "system:kube-controller-manager", "pods": "system:kube-scheduler"}[action.Resource]
		review.Status.Allowed = !s.behaviour.Bindings || isAdmin(r) || s.user(r) == user
	}
	reply(w, review)
}

func isAdmin(r *http.Request) bool {
	groups := r.TLS.PeerCertificates[0].Subject.Organization
	return slices.Contains(groups, "system:masters") || slices.Contains(groups, "kubeadm:cluster-admins")
}

// serveKubeadmConfig reads and writes Behaviour.KubeadmConfig.
func (s *Server) serveKubeadmConfig(w http.ResponseWriter, r *http.Request) {
	const key = "ClusterConfiguration"
	var sent corev1.ConfigMap
	if r.Method == http.MethodPut && json.NewDecoder(r.Body).Decode(&sent) == nil {
		s.behaviour.KubeadmConfig = sent.Data[key]
	}
	if s.behaviour.KubeadmConfig == "" {
		http.NotFound(w, r)
		return
	}
	reply(w, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm-config"}, Data: map[string]string{key: s.behaviour.KubeadmConfig}})
}

func reply[T any](w http.ResponseWriter, object T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object) // the client may have left
}
