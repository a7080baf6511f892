package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func kubeconfigWith(t *testing.T, server string, ca []byte, user *clientcmdapi.AuthInfo) string {
	content, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "c",
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "u"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": user},
	})
	orFail(t, err)
	return string(content)
}

func invokeCluster(t *testing.T, command, kubeconfig string, args ...string) invocation {
	return invoke(t.Context(), t, append([]string{"kubeadm-finalize", "cluster", command, "--kubeconfig", kubeconfig}, args...)...)
}

func TestClusterCommandsNameTheCureForAnExpiredServer(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	for start, expired := range map[time.Duration]bool{-400 * testpki.Day: true, testpki.Day: false} {
		server := testnode.NewServer(ca, ca.Issue(testpki.Spec{NotBefore: time.Now().Add(start), Hosts: []string{"127.0.0.1"}}))
		defer server.Close()
		kubeconfig := fileOf(t, kubeconfigWith(t, server.URL, ca.CertPEM(), &clientcmdapi.AuthInfo{}))
		for _, command := range []string{"status", "repair"} {
			if result := invokeCluster(t, command, kubeconfig).want(1, "x509"); strings.Contains(result.stderr, api.RenewControlPlane) != expired {
				t.Errorf("with expired=%t, %s printed\n%s", expired, command, result.stderr)
			}
		}
	}
}

func TestAForbiddenAdminIsSentToSuperAdmin(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	defer server.Close()
	server.Change(func(b *testnode.Behaviour) { b.Forbids = true })
	for name, isAdmin := range map[string]bool{"kubernetes-admin": true, "jane": false} {
		pair := ca.Issue(testpki.Spec{CommonName: name})
		kubeconfig := fileOf(t, kubeconfigWith(t, server.URL, ca.CertPEM(), &clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()}))
		for _, command := range []string{"status", "repair"} {
			for _, format := range []string{formatText, formatJSON} {
				result := invokeCluster(t, command, kubeconfig, "-o", format)
				if printed := result.stdout + result.stderr; strings.Contains(printed, "/etc/kubernetes/super-admin.conf") != isAdmin {
					t.Errorf("for %s, %s printed\n%s", name, command, printed)
				}
			}
		}
	}
}

func TestAnExpiredKubeconfigIsNamed(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	defer server.Close()
	for issuer, start := range map[*testpki.CA]time.Duration{ca: -400 * testpki.Day, testpki.NewCA(testpki.Spec{}): -testpki.Day} {
		pair := issuer.Issue(testpki.Spec{CommonName: "kubernetes-admin", NotBefore: time.Now().Add(start)})
		kubeconfig := fileOf(t, kubeconfigWith(t, server.URL, ca.CertPEM(), &clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()}))
		for _, command := range []string{"status", "repair"} {
			result := invokeCluster(t, command, kubeconfig).want(1, "copy /etc/kubernetes/admin.conf")
			if strings.Contains(result.stderr, "the client certificate in "+kubeconfig+" expired on") != (issuer == ca) {
				t.Errorf("%s printed\n%s", command, result.stderr)
			}
		}
	}
}

func idToken(expiry time.Time) string {
	return "header." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expiry.Unix())) + ".s3cr3t"
}

// oidcCluster is an issuer, and an API server that tells a request with the issuer's token by forbidding it.
type oidcCluster struct {
	issuer, server *httptest.Server
	valid          string
	refreshes      atomic.Int32
}

// newOIDCCluster answers a request for new tokens with refusal, unless that is nil.
func newOIDCCluster(t *testing.T, refusal http.HandlerFunc) *oidcCluster {
	c := &oidcCluster{valid: idToken(time.Now().Add(time.Hour))}
	c.issuer = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path != "/token":
			fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
		case refusal != nil:
			refusal(w, r)
		default:
			c.refreshes.Add(1)
			fmt.Fprintf(w, `{"access_token": "s3cr3t", "refresh_token": "next-s3cr3t", "id_token": %q}`, c.valid)
		}
	}))
	t.Cleanup(c.issuer.Close)
	c.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+c.valid {
			w.WriteHeader(http.StatusForbidden)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(c.server.Close)
	return c
}

func (c *oidcCluster) kubeconfig(t *testing.T, token string) string {
	return kubeconfigWith(t, c.server.URL, testpki.Pair{Cert: c.server.Certificate()}.CertPEM(), &clientcmdapi.AuthInfo{
		AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url": c.issuer.URL, "client-id": t.Name(), "id-token": token, "refresh-token": "first-s3cr3t",
		}},
	})
}

func TestAnOIDCKubeconfig(t *testing.T) {
	expired := idToken(time.Now().Add(-time.Hour))
	status := func(t *testing.T, kubeconfig string, args ...string) invocation {
		result := invokeCluster(t, "status", kubeconfig, args...)
		if strings.Contains(result.stdout+result.stderr, "s3cr3t") {
			t.Errorf("a token is printed:\n%s%s", result.stdout, result.stderr)
		}
		return result
	}
	signedIn := func(result invocation) { result.want(exitNeedsAction, "you do not have permission") }

	t.Run("works from a pipe while its token is valid", func(t *testing.T) {
		c := newOIDCCluster(t, nil)
		signedIn(status(t, pipeOf(t, c.kubeconfig(t, c.valid))))
	})
	t.Run("is refreshed once and saved", func(t *testing.T) {
		c := newOIDCCluster(t, nil)
		file := fileOf(t, c.kubeconfig(t, expired))
		signedIn(status(t, file))
		saved, err := clientcmd.LoadFromFile(file)
		orFail(t, err)
		if tokens := saved.AuthInfos["u"].AuthProvider.Config; tokens["refresh-token"] != "next-s3cr3t" || tokens["id-token"] != c.valid || c.refreshes.Load() != 1 {
			t.Errorf("after %d refreshes the file holds %v", c.refreshes.Load(), tokens)
		}
	})
	for cause, source := range map[string]func(*testing.T, string) string{
		"not a regular file": pipeOf,
		".lock exists": func(t *testing.T, content string) string {
			file := fileOf(t, content)
			orFail(t, os.WriteFile(file+".lock", nil, 0o600))
			return file
		},
	} {
		t.Run("is not refreshed if it cannot be saved", func(t *testing.T) {
			c := newOIDCCluster(t, nil)
			status(t, source(t, c.kubeconfig(t, expired))).want(1, cause, "a regular file that you can write to")
			if c.refreshes.Load() > 0 {
				t.Error("the refresh token is spent")
			}
		})
	}
	for _, reply := range []string{`{"error": "invalid_grant", "error_description": "bad: first-s3cr3t"}`, "bad: first-s3cr3t"} {
		t.Run("is refused without the issuer's text", func(t *testing.T) {
			c := newOIDCCluster(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, reply)
			})
			status(t, fileOf(t, c.kubeconfig(t, expired))).want(1, "failed to refresh token", "log in to your identity provider again")
		})
	}
	t.Run("does not outwait the timeout", func(t *testing.T) {
		c := newOIDCCluster(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		// On a busy machine, a shorter timeout can pass before the request reaches the issuer.
		status(t, fileOf(t, c.kubeconfig(t, expired)), "--timeout", "3s").want(1, "--timeout of 3s has passed")
	})
}
