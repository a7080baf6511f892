package testpki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
)

// KeyType is a kind of private key.
type KeyType int

// The kubelet makes P-256 keys; kubeadm makes RSA-2048 keys unless told otherwise.
const (
	ECDSA KeyType = iota
	RSA
)

// NewKey generates a private key.
func NewKey(keyType KeyType) crypto.Signer {
	if keyType == RSA {
		return must(rsa.GenerateKey(rand.Reader, 2048))
	}
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func (s Spec) key() crypto.Signer {
	if s.Key != nil {
		return s.Key
	}
	return NewKey(s.KeyType)
}

// Pair is a certificate and its key. Replace Key to make one that does not match.
type Pair struct {
	Cert *x509.Certificate
	// Chain holds the intermediate CAs between Cert and the root, nearest first.
	Chain []*x509.Certificate
	Key   crypto.Signer
}

// CertPEM is the certificate followed by its chain.
func (p Pair) CertPEM() []byte {
	var out []byte
	for _, cert := range p.certificates() {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return out
}

// KeyPEM is the key, in the encoding that kubeadm and the kubelet use for its type.
func (p Pair) KeyPEM() []byte {
	switch key := p.Key.(type) {
	case *rsa.PrivateKey:
		return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	case *ecdsa.PrivateKey:
		return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})
	default:
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	}
}

// PEM is the chain and then the key, as in a file of the kubelet's store.
func (p Pair) PEM() []byte {
	return append(p.CertPEM(), p.KeyPEM()...)
}

// TLS is the pair as a TLS client or server presents it.
func (p Pair) TLS() tls.Certificate {
	out := tls.Certificate{PrivateKey: p.Key, Leaf: p.Cert}
	for _, cert := range p.certificates() {
		out.Certificate = append(out.Certificate, cert.Raw)
	}
	return out
}

func (p Pair) certificates() []*x509.Certificate {
	return append([]*x509.Certificate{p.Cert}, p.Chain...)
}

// OfUnknownKind returns a certificate and key, as PEM, whose algorithm Go does not know, as it did not know ML-DSA.
func OfUnknownKind(spec Spec) []byte {
	_, spec.Key, _ = ed25519.GenerateKey(nil)
	// These are the encodings of Ed25519's identifier, and of one that is not assigned.
	known, unknown := []byte{6, 3, 43, 101, 112}, []byte{6, 3, 43, 101, 99}
	var patched []byte
	for block, rest := pem.Decode(NewCA(spec).PEM()); block != nil; block, rest = pem.Decode(rest) {
		block.Bytes = bytes.ReplaceAll(block.Bytes, known, unknown)
		patched = append(patched, pem.EncodeToMemory(block)...)
	}
	return patched
}
