// Package issuer obtains client certificates: from the cluster's signer, or from a CA key on disk.
package issuer

import (
	"context"
	"crypto"
	"crypto/x509/pkix"
	"errors"

	"k8s.io/client-go/util/keyutil"
)

// Request is a subject and the key to be certified for it.
type Request struct {
	Subject pkix.Name
	Key     crypto.Signer
}

// Source is a way to get a certificate.
type Source interface {
	// Issue returns the certificate and any intermediates, as PEM. After ErrDenied no other source
	// may be asked. Any other error means that this one is unavailable, and the next may be tried.
	Issue(ctx context.Context, request Request) ([]byte, error)
}

// NewKey returns a fresh P-256 key as PEM, the kind that the kubelet makes for itself.
func NewKey() ([]byte, error) { return keyutil.MakeEllipticPrivateKeyPEM() }

// NewRequest pairs a subject with a key in PEM.
func NewRequest(subject pkix.Name, keyPEM []byte) (Request, error) {
	parsed, _ := keyutil.ParsePrivateKeyPEM(keyPEM)
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return Request{}, errors.New("the private key is damaged")
	}
	return Request{Subject: subject, Key: key}, nil
}
