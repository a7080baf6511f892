package kube

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
)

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
