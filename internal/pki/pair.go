// Package pki parses, checks and signs certificates, and decides when a certificate is due for renewal.
package pki

import (
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// ErrUnknownKeyType means that a certificate has a key type that this program does not know. The certificate is not
// damaged.
var ErrUnknownKeyType = errors.New("its key type is not supported by this release of kubeadm-finalize")

// Pair is a certificate chain, leaf first, and the leaf's private key.
type Pair struct {
	Chain  []*x509.Certificate
	key    crypto.Signer
	keyPEM []byte
}

// Parse reads a pair the way the kubelet does. Both arguments may be the same combined file.
// Its errors never quote the input.
func Parse(certPEM, keyPEM []byte) (*Pair, error) {
	if len(certPEM) == 0 {
		return nil, errors.New("it is empty")
	}
	chain, err := certutil.ParseCertsPEM(certPEM)
	if err != nil {
		return nil, errors.New("it contains no complete PEM certificate")
	}
	if chain[0].PublicKeyAlgorithm == x509.UnknownPublicKeyAlgorithm {
		return nil, ErrUnknownKeyType
	}
	keyBlock := FirstKey(keyPEM)
	if keyBlock == nil {
		return nil, errors.New("it contains no complete PEM private key")
	}
	pair, err := tls.X509KeyPair(certPEM, keyBlock)
	if err != nil {
		return nil, errors.New("its private key is damaged or belongs to another certificate")
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok {
		return nil, errors.New("its private key cannot sign")
	}
	return &Pair{Chain: chain, key: key, keyPEM: keyBlock}, nil
}

// Placeholder stands in for a certificate and key that have not been issued yet. It can only be encoded, and its
// encoding differs from that of any real pair.
func Placeholder() *Pair { return &Pair{keyPEM: []byte("not issued yet")} }

// IsPlaceholder reports whether the pair is a Placeholder.
func (p *Pair) IsPlaceholder() bool { return p.Chain == nil }

// FirstKey returns the first private key in PEM data without anything else, or nil if there is none.
func FirstKey(data []byte) []byte {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return pem.EncodeToMemory(block)
		}
	}
	return nil
}

// EncodeChain returns certificates as PEM.
func EncodeChain(chain []*x509.Certificate) []byte {
	var encoded []byte
	for _, cert := range chain {
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: cert.Raw})...)
	}
	return encoded
}

// Leaf returns the certificate that belongs to the key.
func (p *Pair) Leaf() *x509.Certificate { return p.Chain[0] }

// Key returns the private key.
func (p *Pair) Key() crypto.Signer { return p.key }

// CertPEM returns the whole chain.
func (p *Pair) CertPEM() []byte { return EncodeChain(p.Chain) }

// KeyPEM returns the private key.
func (p *Pair) KeyPEM() []byte { return p.keyPEM }

// PEM returns the chain followed by the key, as in kubelet-client-current.pem.
func (p *Pair) PEM() []byte { return slices.Concat(p.CertPEM(), p.keyPEM) }

// Fingerprint identifies the certificate.
func (p *Pair) Fingerprint() string {
	sum := sha256.Sum256(p.Leaf().Raw)
	return hex.EncodeToString(sum[:])
}

// Same reports whether both pairs are non-nil and have the same certificate.
func (p *Pair) Same(other *Pair) bool {
	return p != nil && other != nil && p.Leaf().Equal(other.Leaf())
}

// NotBefore is when the certificate becomes valid.
func (p *Pair) NotBefore() time.Time { return p.Leaf().NotBefore }

// NotAfter returns when the first certificate in the chain expires, which is what the kubelet checks.
func (p *Pair) NotAfter() time.Time {
	return slices.MinFunc(p.Chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// Lifetime returns the total period for which the certificate was issued.
func (p *Pair) Lifetime() time.Duration { return p.Leaf().NotAfter.Sub(p.NotBefore()) }

// ExpiredAt reports whether the certificate has expired at the given time.
func (p *Pair) ExpiredAt(now time.Time) bool { return now.After(p.NotAfter()) }

// ChainsTo reports whether the certificate verifies as a client certificate under one of the CAs at the given time.
func (p *Pair) ChainsTo(cas []*x509.Certificate, now time.Time) bool {
	_, err := p.Leaf().Verify(x509.VerifyOptions{
		Roots:         Pool(cas),
		Intermediates: Pool(p.Chain[1:]),
		CurrentTime:   now,
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return err == nil
}

// Pool returns the certificates in the form that crypto/x509 verifies with.
func Pool(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

// String returns only the subject, so that logging a Pair never reveals its key.
func (p *Pair) String() string {
	return fmt.Sprintf("%q in %q", p.Leaf().Subject.CommonName, p.Leaf().Subject.Organization)
}

// NodeSubject returns the subject of a node's client certificate.
func NodeSubject(nodeName string) pkix.Name {
	return pkix.Name{CommonName: constants.NodesUserPrefix + nodeName, Organization: []string{constants.NodesGroup}}
}

// NodeName returns the name of the node that the certificate identifies, or "" if it is not a node's certificate.
func (p *Pair) NodeName() string {
	subject := p.Leaf().Subject
	name, ok := strings.CutPrefix(subject.CommonName, constants.NodesUserPrefix)
	if !ok || !slices.Contains(subject.Organization, constants.NodesGroup) {
		return ""
	}
	return name
}
