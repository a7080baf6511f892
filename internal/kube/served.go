package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
)

// handshakeTimeout is short, because a program on the same machine completes a TLS handshake immediately.
const handshakeTimeout = 2 * time.Second

// Served returns the certificate that a program on this node presents for serverName, which may be "".
// It is not verified, so it is good only for a look at its dates or a comparison with a file.
func Served(ctx context.Context, address, serverName string) (served *x509.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	connection, err := machine.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	err = tls.Client(connection, &tls.Config{
		ServerName:         serverName,
		InsecureSkipVerify: true, // nothing is sent
		// etcd ends the handshake with a client that has no certificate, but only after it has shown its own.
		VerifyConnection: func(state tls.ConnectionState) error {
			served = state.PeerCertificates[0]
			return nil
		},
	}).HandshakeContext(ctx)
	if served != nil {
		return served, nil
	}
	return nil, err
}

// maxAnswer is enough for the list of checks that a health endpoint prints.
const maxAnswer = 16 << 10

// Get makes one request without a proxy, follows no redirect, and returns the status code and the start of the body.
func Get(ctx context.Context, url string, config *tls.Config) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("User-Agent", "kubeadm-finalize")
	response, err := TraceRequests(&http.Transport{DialContext: machine.Dial, TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	start, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, string(start), err
}
