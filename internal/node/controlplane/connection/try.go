package connection

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// tryTimeout limits all attempts together. They run at the same time.
const tryTimeout = 8 * time.Second

// attempt makes a connection, and returns nil if it works.
type attempt = func(context.Context, Connection) error

// failure is an error of an attempt that has already been explained.
type failure struct{ Fault }

func (f failure) Error() string { return f.Problem }

// Scope says which connections Try makes.
type Scope struct {
	// API includes those that need a working API server.
	API bool
	// Etcd includes those to etcd.
	Etcd bool
}

// Try makes each connection whose files are in order, as its client would, and records the faults. It changes nothing
// in the cluster.
func (l *List) Try(ctx context.Context, scope Scope) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	errs := make([]error, len(l.Connections))
	var trying sync.WaitGroup
	for i, c := range l.Connections {
		if c.try != nil && (c.needsAPI && scope.API || !c.needsAPI && scope.Etcd) && !l.broken[i] {
			trying.Go(func() { errs[i] = c.try(ctx, c) })
		}
	}
	trying.Wait()
	for i, err := range errs {
		if err != nil {
			l.add(l.Connections[i].explain(err))
		}
	}
}

// explain blames a file only if the error is about a certificate.
func (c Connection) explain(err error) Fault {
	if explained, ok := errors.AsType[failure](err); ok {
		return explained.Fault
	}
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return c.fault(WrongServed, c.Server.Presents.Path, "the server presents a certificate that cannot be verified with %s: %s", c.Client.Trusts.Path, api.Clip(refusal.Err.Error()))
	}
	own := c.Client.Presents.Path
	// A server that has no certificate to present also ends the handshake, but with "internal error".
	alert, ok := errors.AsType[*net.OpError](err)
	if ok && alert.Op == "remote error" && alert.Err.Error() != "tls: internal error" || apierrors.IsUnauthorized(err) && own != "" {
		return c.fault(Rejected, own, "%s does not accept %s: %s", c.Server.Name, own, api.Clip(err.Error()))
	}
	return c.fault(Unanswered, "", "%s", api.Clip(err.Error()))
}

func (c Connection) forbidden() error {
	own := c.Client.Presents
	return failure{c.fault(Forbidden, own.Path, "%s is accepted, but its user %q with the groups %q is not allowed to do its job", own.Path, own.Cert().Subject.CommonName, own.Cert().Subject.Organization)}
}

// asks returns the attempt of a client of the API server.
func asks(endpoint kube.Endpoint, pair *pki.Pair, job authorizationv1.ResourceAttributes, now func() time.Time) attempt {
	return func(ctx context.Context, c Connection) error {
		answer, err := kube.Ask(endpoint, kube.Identity{Pair: pair}, now, func(client *kube.Client) (kube.Answer, error) { return client.May(ctx, job) })
		if answer == kube.No {
			return c.forbidden()
		}
		return err
	}
}

// servedBy returns the attempt of a client that only needs its name in the certificate of this node's API server. It
// makes one handshake for each certificate, however many names there are.
func servedBy(address string) attempt {
	// The channel passes the results from one attempt to the next.
	results := make(chan map[string]pki.Examined, 1)
	results <- map[string]pki.Examined{}
	return func(ctx context.Context, c Connection) error {
		served, path := <-results, c.Server.Presents.Path
		defer func() { results <- served }()
		if _, asked := served[path]; !asked {
			cert, err := kube.Served(ctx, address, c.Name.Host)
			served[path] = pki.Examined{Chain: pki.Bundle{cert}, Err: err}
		}
		if err := served[path].Err; err != nil || served[path].Cert().VerifyHostname(c.Name.Host) == nil {
			return err
		}
		return failure{c.fault(WrongServed, path, "%s lists %s, but the certificate that is served on %s does not", path, c.Name.Host, address)}
	}
}

// accepts returns an attempt that judges the client against what a server has been told to trust.
func accepts(told Side, now func() time.Time) attempt {
	return func(_ context.Context, c Connection) error {
		c.Server = told
		for _, fault := range c.judge(now()) {
			fault.Kind, fault.Remote = Rejected, true // any of the API servers may have written it
			return failure{fault}
		}
		return nil
	}
}

// greets returns the attempt of a client of etcd. That port may serve only gRPC, and then does not answer an HTTP
// request, so the attempt offers HTTP/2 and waits for the server's first frame. With TLS 1.3, only reading from the
// connection shows whether the server has accepted the client's certificate.
func (b *builder) greets(address string) attempt {
	return func(ctx context.Context, c Connection) error {
		config, err := b.tlsConfig(c)
		if err != nil {
			return err
		}
		config.NextProtos = []string{"h2"}
		plain, err := machine.Dial(ctx, "tcp", address)
		if err != nil {
			return err
		}
		defer plain.Close()
		defer context.AfterFunc(ctx, func() { plain.Close() })()
		connection := tls.Client(plain, config)
		if err := connection.Handshake(); err != nil {
			return err
		}
		go connection.Write([]byte(http2Greeting)) //nolint:errcheck // the read below reports a failed write, and also its cause
		_, err = connection.Read(make([]byte, 1))
		return err
	}
}

// http2Greeting is a client's connection preface, with an empty SETTINGS frame.
const http2Greeting = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"

// gets returns the attempt of a client that makes an HTTP request.
func (b *builder) gets(address, path string) attempt {
	return func(ctx context.Context, c Connection) error {
		config, err := b.tlsConfig(c)
		if err != nil {
			return err
		}
		switch code, _, err := kube.Get(ctx, "https://"+address+path, config); {
		case err != nil:
			return err
		case code == http.StatusUnauthorized:
			return apierrors.NewUnauthorized(http.StatusText(code))
		case code == http.StatusForbidden:
			return c.forbidden()
		case code >= http.StatusInternalServerError:
			return fmt.Errorf("%s answers with the status %d", address, code)
		}
		return nil
	}
}

// tlsConfig returns the client's settings.
func (b *builder) tlsConfig(c Connection) (*tls.Config, error) {
	config := &tls.Config{Time: b.Now, ServerName: c.Name.Host, RootCAs: pki.Pool(c.Client.Trusts.Chain)}
	// This client verifies nothing, or the name that it would expect is not known. No secret is sent.
	config.InsecureSkipVerify = c.Client.Trusts.Path == "" || c.Name.Host == ""
	if c.Client.Presents.Path == "" {
		return config, nil
	}
	key, err := b.Root.ReadFile(c.Client.keyPath)
	if err != nil {
		return nil, err
	}
	pair, err := pki.Parse(pki.EncodeChain(c.Client.Presents.Chain), key)
	if err != nil {
		return nil, err
	}
	own := &tls.Certificate{PrivateKey: pair.Key()}
	for _, cert := range pair.Chain {
		own.Certificate = append(own.Certificate, cert.Raw)
	}
	// Like the real clients, present the certificate even if the server asks for one from another CA.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	return config, nil
}
