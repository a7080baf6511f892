package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// State says whether the API server can be asked, and why not.
type State string

// The states of the API server. They appear in JSON.
const (
	NotAsked    State = "not-asked"
	Reachable   State = "reachable"
	Unreachable State = "unreachable"
	Expired     State = "expired"     // its serving certificate is out of date by its own clock too
	WrongClock  State = "wrong-clock" // its serving certificate is out of date only by this node's clock
	Untrusted   State = "untrusted"   // it is not the server that the kubeconfig describes
	EndsTLS     State = "ends-tls"    // a proxy in front of it terminates TLS, so client certificates do not reach it
)

// Contact is the outcome of trying to reach the API server.
type Contact struct {
	State State
	Err   error         // why it is not Reachable
	Skew  time.Duration // how far its clock is ahead of the node's
	// OnlyNameMissing says that an Untrusted server's certificate is from the right CA, but not for this address.
	OnlyNameMissing bool
}

// Ping asks for the server's version. Even a refusal shows that it is there, and what its clock says.
func (c *Client) Ping(ctx context.Context) error {
	err := c.api.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.Status().Code < http.StatusInternalServerError {
		return nil
	}
	return err
}

// Explain turns the outcome of a request, which may be nil, into the server's state.
func (c *Client) Explain(ctx context.Context, err error) Contact {
	if err == nil {
		return Contact{State: Reachable, Skew: c.Skew()}
	}
	if tooLarge, ok := errors.AsType[*ReplyTooLargeError](err); ok {
		return Contact{State: Unreachable, Err: tooLarge} // without client-go's advice to retry
	}
	if requestErr, ok := errors.AsType[*url.Error](err); ok {
		err = requestErr.Err
	}
	if OutdatedCertificate(err) != nil {
		return c.explainDates(ctx, err)
	}
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		// The name is checked before the chain, so a certificate from an unknown CA can also fail with a name error.
		roots, _ := certutil.ParseCertsPEM(c.endpoint.CA)
		_, wrongName := errors.AsType[x509.HostnameError](err)
		return Contact{State: Untrusted, Err: err, OnlyNameMissing: wrongName && pki.IssuerOf(refusal.UnverifiedCertificates, roots) != nil}
	}
	if errors.Is(err, errCertificateDropped) {
		return Contact{State: EndsTLS, Err: err, Skew: c.Skew()}
	}
	return Contact{State: Unreachable, Err: err}
}

// explainDates distinguishes an expired server certificate from a wrong clock on this node. It needs the server's time,
// so it sends an anonymous request and reads the Date header. For that request, the chain and the name are still
// verified, but at a time when the certificate was valid.
func (c *Client) explainDates(ctx context.Context, refusal error) Contact {
	outdated := OutdatedCertificate(refusal)
	for _, moment := range []time.Time{outdated.NotAfter, outdated.NotBefore, outdated.NotBefore.Add(time.Hour)} {
		pinned, err := New(c.endpoint, Identity{}, func() time.Time { return moment })
		if err != nil {
			break
		}
		err = pinned.Ping(ctx)
		pinned.Close()
		if OutdatedCertificate(err) != nil {
			continue // another certificate of the chain was not in date then
		}
		if err != nil {
			return pinned.Explain(ctx, err)
		}
		serverNow := moment.Add(pinned.Skew())
		if serverNow.After(outdated.NotBefore) && serverNow.Before(outdated.NotAfter) {
			return Contact{State: WrongClock, Err: refusal, Skew: serverNow.Sub(c.clock.Local()).Round(time.Second)}
		}
		break
	}
	return Contact{State: Expired, Err: refusal}
}

// OutdatedCertificate returns the certificate whose dates made a handshake fail, or nil.
func OutdatedCertificate(err error) *x509.Certificate {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return invalid.Cert
	}
	return nil
}

// IsDown reports whether a request's error shows that no API server can be used at that address: nothing
// accepts the connection, a load balancer with no backend closes it, or a certificate is refused.
// A server that answers late, or with an error, is not down.
func IsDown(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok && (failed.Op == "dial" || failed.Op == "remote error") {
		return true
	}
	_, unknownHost := errors.AsType[*net.DNSError](err)
	_, refused := errors.AsType[*tls.CertificateVerificationError](err)
	return unknownHost || refused || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}
