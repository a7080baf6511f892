package kube

import (
	"compress/gzip"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// serve returns an anonymous client of a server on loopback.
func serve(t *testing.T, handler http.HandlerFunc) *Client {
	ca := testpki.NewCA(testpki.Spec{})
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}}
	server.StartTLS()
	t.Cleanup(server.Close)
	client, err := New(Endpoint{Server: server.URL, CA: ca.CertPEM()}, Identity{}, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestAReplyPastTheLimitIsRefusedHoweverItIsSent(t *testing.T) {
	const limit = 8 << 20
	for _, encoding := range []string{"with its length", "chunked", "gzip"} {
		for _, size := range []int{limit, limit + 1} {
			client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				var body io.Writer = w
				switch encoding {
				case "with its length":
					w.Header().Set("Content-Length", strconv.Itoa(size))
				case "gzip":
					w.Header().Set("Content-Encoding", "gzip")
					compressed := gzip.NewWriter(w)
					defer compressed.Close()
					body = compressed
				}
				_, _ = io.WriteString(body, strings.Repeat(" ", size)) // the client may have hung up
			})
			contact := client.Explain(t.Context(), client.Ping(t.Context()))
			refused := contact.Err != nil && contact.Err.Error() == "the reply is larger than the limit of 8 MiB"
			if refused != (size > limit) || (contact.State == Reachable) == refused {
				t.Errorf("%d bytes, %s: the server is %s: %v", size, encoding, contact.State, contact.Err)
			}
		}
	}
}
