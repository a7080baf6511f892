package testnode

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	annotationPrefix = "kubeadm-finalize.github.io/recovery-"
	reportAnnotation = "kubeadm-finalize.github.io/timer-report"
)

// RecoverySecret is the secret half of every recovery token.
const RecoverySecret = "fedcba9876543210"

// Enrolment is the cluster's side of the node's recovery. A test plays the part of "cluster recovery sync".
type Enrolment struct {
	// Tokens are those that exist, by ID, with their expiry.
	Tokens map[string]time.Time
	// Says has the Node's annotations, without their common prefix.
	Says map[string]string
	// Report is the timer's report on the Node, and Reports counts how often it was written.
	Report  string
	Reports int
	// Condition is the one that came with the report.
	Condition []corev1.NodeCondition
	// Events has the reasons of those that the node has recorded.
	Events []string
	// RefusesPatches keeps the node from writing its annotations.
	RefusesPatches bool
}

// Enrol looks at the enrolment, or changes it.
func (s *Server) Enrol(change func(*Enrolment)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change(&s.enrolment)
}

// recoveringUser returns whom a request with a recovery token acts as, or "".
func (s *Server) recoveringUser(r *http.Request) string {
	id, secret, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
	switch {
	case secret != RecoverySecret:
		return ""
	case r.Method == http.MethodDelete: // the real server accepts a token for a moment after its Secret is deleted
		return "system:bootstrap:" + id
	case s.now().After(s.enrolment.Tokens[id]) || r.Header.Get("Impersonate-Group") != "kubeadm-finalize:recovering":
		return ""
	}
	return r.Header.Get("Impersonate-User")
}

func (s *Server) annotations() map[string]string {
	annotations := map[string]string{}
	for key, value := range s.enrolment.Says {
		annotations[annotationPrefix+key] = value
	}
	if s.enrolment.Report != "" {
		annotations[reportAnnotation] = s.enrolment.Report
	}
	return annotations
}

func (s *Server) serveRecovery() {
	s.enrolment = Enrolment{Tokens: map[string]time.Time{}, Says: map[string]string{}}
	s.mux.HandleFunc("GET /api/v1/namespaces/kube-system/secrets/{name}", func(w http.ResponseWriter, r *http.Request) {
		expires, exists := s.enrolment.Tokens[strings.TrimPrefix(r.PathValue("name"), "bootstrap-token-")]
		if !exists {
			http.NotFound(w, r)
			return
		}
		reply(w, corev1.Secret{Data: map[string][]byte{"token-secret": []byte(RecoverySecret), "expiration": []byte(expires.Format(time.RFC3339))}})
	})
	s.mux.HandleFunc("DELETE /api/v1/namespaces/kube-system/secrets/{name}", func(w http.ResponseWriter, r *http.Request) {
		delete(s.enrolment.Tokens, strings.TrimPrefix(r.PathValue("name"), "bootstrap-token-"))
		reply(w, metav1.Status{})
	})
	s.mux.HandleFunc("DELETE /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{name}", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, metav1.Status{})
	})
	s.mux.HandleFunc("PATCH /api/v1/nodes/"+Name+"/status", func(w http.ResponseWriter, r *http.Request) {
		var patch corev1.Node
		check(json.NewDecoder(r.Body).Decode(&patch))
		s.enrolment.Report, s.enrolment.Condition = patch.Annotations[reportAnnotation], patch.Status.Conditions
		s.enrolment.Reports++
		if _, removed := patch.Annotations[annotationPrefix+"until"]; removed {
			delete(s.enrolment.Says, "until")
		}
		reply(w, corev1.Node{})
	})
	s.mux.HandleFunc("PATCH /api/v1/nodes/"+Name, func(w http.ResponseWriter, r *http.Request) {
		if s.enrolment.RefusesPatches {
			http.Error(w, "etcdserver: request timed out", http.StatusInternalServerError)
			return
		}
		var patch metav1.PartialObjectMetadata
		check(json.NewDecoder(r.Body).Decode(&patch))
		for key, value := range patch.Annotations {
			s.enrolment.Says[strings.TrimPrefix(key, annotationPrefix)] = value
		}
		maps.DeleteFunc(s.enrolment.Says, func(_, value string) bool { return value == "" })
		reply(w, corev1.Node{})
	})
	s.mux.HandleFunc("GET /api/v1/namespaces/default/endpoints/kubernetes", func(w http.ResponseWriter, r *http.Request) {
		// The second address refuses connections. Only a worker is shown it, since a control plane would wait for it.
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 && !strings.HasPrefix(r.TLS.PeerCertificates[0].Subject.CommonName, "system:node:") {
			reply(w, json.RawMessage(`{"subsets": [{"addresses": [{"ip": "127.0.0.1"}], "ports": [{"port": 6443}]}]}`))
			return
		}
		reply(w, json.RawMessage(`{"subsets": [{"addresses": [{"ip": "127.0.0.1"}, {"ip": "127.0.0.9"}], "ports": [{"port": 6443}]}]}`))
	})
	s.mux.HandleFunc("POST /api/v1/namespaces/default/events", func(w http.ResponseWriter, r *http.Request) {
		var event corev1.Event
		check(json.NewDecoder(r.Body).Decode(&event))
		s.enrolment.Events = append(s.enrolment.Events, event.Reason)
		reply(w, event)
	})
}
