package pki

import (
	"crypto"
	"crypto/x509/pkix"
	"errors"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Request is a subject and the key to be certified for it.
type Request struct {
	Subject pkix.Name
	Key     crypto.Signer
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

// PEM returns the request as a certificate signing request.
func (r Request) PEM() ([]byte, error) { return certutil.MakeCSR(r.Key, &r.Subject, nil, nil) }
