package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	kubeadmapi "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm"
)

// Request is the subject and key for which a certificate is requested.
type Request struct {
	Subject pkix.Name
	Key     crypto.Signer
	KeyPEM  []byte
	// Names are set only in a request for a serving certificate.
	Names certutil.AltNames
}

// ForServing reports whether the request is for a serving certificate, and not for a client certificate.
func (r Request) ForServing() bool { return len(r.Names.DNSNames)+len(r.Names.IPs) > 0 }

// GenerateRequest creates a request with a new P-256 key, the same type that the kubelet generates.
func GenerateRequest(subject pkix.Name) (Request, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return Request{}, err
	}
	return NewRequest(subject, keyPEM)
}

// NewRequest pairs a subject with a key in PEM.
func NewRequest(subject pkix.Name, keyPEM []byte) (Request, error) {
	parsed, _ := keyutil.ParsePrivateKeyPEM(keyPEM)
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return Request{}, errors.New("the private key is damaged")
	}
	return Request{Subject: subject, Key: key, KeyPEM: keyPEM}, nil
}

// PEM returns the request as a certificate signing request.
func (r Request) PEM() ([]byte, error) {
	return certutil.MakeCSR(r.Key, &r.Subject, r.Names.DNSNames, r.Names.IPs)
}

// AlgorithmOf returns the kubeadm key type that is closest to the certificate's.
func AlgorithmOf(cert *x509.Certificate) kubeadmapi.EncryptionAlgorithmType {
	switch key := cert.PublicKey.(type) {
	case *ecdsa.PublicKey:
		if key.Params().BitSize > 256 {
			return kubeadmapi.EncryptionAlgorithmECDSAP384
		}
		return kubeadmapi.EncryptionAlgorithmECDSAP256
	case *rsa.PublicKey:
		if key.N.BitLen() > 3072 {
			return kubeadmapi.EncryptionAlgorithmRSA4096
		}
		if key.N.BitLen() > 2048 {
			return kubeadmapi.EncryptionAlgorithmRSA3072
		}
	}
	return kubeadmapi.EncryptionAlgorithmRSA2048
}
