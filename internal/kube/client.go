// Package kube talks to the API server. Client sends a node's requests, always over verified TLS.
// The model of a CSR, the server's clock and the limit on replies also serve the clients of other packages.
package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const requestTimeout = 8 * time.Second

var errPlainHTTP = errors.New("it is not an https address")

// Endpoint is the API server's address, and how to verify the server.
type Endpoint struct {
	Server     string
	ServerName string
	ProxyURL   string
	CA         []byte
	// Variables are the proxy variables of the program on whose behalf we connect. ProxyURL takes precedence over them.
	Variables ProxyVariables
}

// Address is the server's URL, fit for output.
func (e Endpoint) Address() string {
	if address, err := url.Parse(e.Server); err == nil && CheckAddress(e.Server) == nil {
		return api.HidePasswords(address.Redacted())
	}
	return "a malformed address"
}

// Host is the server's name or IP address, or "" if the address is malformed.
func (e Endpoint) Host() string {
	if address, err := url.Parse(e.Server); err == nil {
		return address.Hostname()
	}
	return ""
}

// Identity is the credential that a client presents. The zero value is anonymous.
type Identity struct {
	Pair  *pki.Pair
	Token string
	// Recovering is the node that a recovery token acts as.
	Recovering string
}

// Config returns the configuration for a client that client-go builds itself. That client connects as New does, but
// uses the real clock.
func (e Endpoint) Config(identity Identity) (*rest.Config, error) {
	proxy, err := e.Proxy()
	config := newConfig(e, identity)
	config.Dial, config.Proxy = machine.Dial, http.ProxyURL(proxy)
	config.Wrap(TraceRequests)
	return config, err
}

// Client asks one API server under one identity.
type Client struct {
	api       kubernetes.Interface
	transport *http.Transport
	endpoint  Endpoint
	clock     ServerClock
	// hasCertificate and askedForIt detect an endpoint that never asked for the client certificate, and so cannot have
	// seen it.
	hasCertificate bool
	askedForIt     atomic.Bool
}

func newConfig(endpoint Endpoint, identity Identity) *rest.Config {
	config := &rest.Config{
		Host:            endpoint.Server,
		BearerToken:     identity.Token,
		UserAgent:       "kubeadm-finalize",
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		TLSClientConfig: rest.TLSClientConfig{CAData: endpoint.CA, ServerName: endpoint.ServerName},
	}
	if identity.Pair != nil {
		config.CertData, config.KeyData = identity.Pair.CertPEM(), identity.Pair.KeyPEM()
	}
	if node := identity.Recovering; node != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: pki.NodeSubject(node).CommonName, Groups: []string{api.RecoveringGroup}}
	}
	return config
}

// New prepares a client without connecting. The server's certificate is checked against the time that now returns.
func New(endpoint Endpoint, identity Identity, now func() time.Time) (*Client, error) {
	client := &Client{endpoint: endpoint, clock: ServerClock{Local: now}, hasCertificate: identity.Pair != nil}
	if err := client.connect(newConfig(endpoint, identity)); err != nil {
		return nil, fmt.Errorf("cannot use the API server at %s: %w", endpoint.Address(), err)
	}
	return client, nil
}

// Ask makes a client for one question, and closes it afterwards.
func Ask[T any](endpoint Endpoint, identity Identity, now func() time.Time, question func(*Client) (T, error)) (answer T, err error) {
	client, err := New(endpoint, identity, now)
	if err != nil {
		return answer, err
	}
	defer client.Close()
	return question(client)
}

// Use is Ask for work that has no answer.
func Use(endpoint Endpoint, identity Identity, now func() time.Time, work func(*Client) error) error {
	_, err := Ask(endpoint, identity, now, func(client *Client) (bool, error) { return true, work(client) })
	return err
}

// connect builds its own transport, because client-go's transport accepts no clock and is cached forever.
func (c *Client) connect(config *rest.Config) error {
	if err := CheckAddress(config.Host); err != nil {
		return err
	}
	if !rest.IsConfigTransportTLS(*config) {
		return errPlainHTTP
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	proxy, err := c.endpoint.Proxy()
	if err != nil {
		return err
	}
	c.transport = &http.Transport{TLSClientConfig: tlsConfig, DialContext: machine.Dial, Proxy: http.ProxyURL(proxy)}
	if tlsConfig != nil {
		tlsConfig.Time = c.clock.Local
		if present := tlsConfig.GetClientCertificate; present != nil {
			tlsConfig.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
				c.askedForIt.Store(true)
				return present(request)
			}
		}
	}
	timeout := requestTimeout
	if proxy != nil || net.ParseIP(c.endpoint.Host()) == nil {
		timeout += machine.LookupTimeout
	}
	wrapped, err := rest.HTTPWrappersForConfig(config, LimitReplies(MaxNodeReply)(c.clock.Wrap(TraceRequests(c.transport))))
	if err != nil {
		return err
	}
	c.api, err = kubernetes.NewForConfigAndClient(config, &http.Client{
		Transport: wrapped,
		Timeout:   timeout,
		// A redirect would carry the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	return err
}

// API gives the typed client, for questions that this package does not ask.
func (c *Client) API() kubernetes.Interface { return c.api }

// Close drops the client's connections. The client may be nil.
func (c *Client) Close() {
	if c != nil {
		c.transport.CloseIdleConnections()
	}
}

// Skew is how far the server's clock was ahead of ours at its latest reply.
func (c *Client) Skew() time.Duration { return c.clock.Skew() }

// Around is a transport that does something before or after Next.
type Around struct {
	Next http.RoundTripper
	Do   func(*http.Request) (*http.Response, error)
}

// RoundTrip implements http.RoundTripper.
func (a Around) RoundTrip(request *http.Request) (*http.Response, error) { return a.Do(request) }

// WrappedRoundTripper lets client-go reach the connections below this wrapper, to close the idle ones.
func (a Around) WrappedRoundTripper() http.RoundTripper { return a.Next }
