package pki

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pkiutil"
)

const (
	// Backdate is how far in the past a new certificate starts, so that a server whose clock is behind accepts it.
	Backdate = time.Hour
	// MaxLifetime is the longest lifetime of a certificate that Sign issues.
	MaxLifetime = constants.CertificateValidityPeriod
	// ShortLifetime is the lifetime below which Backdate is added to the lifetime instead of being part of it. The
	// cluster's signer does the same.
	ShortLifetime = 8 * time.Hour
)

// FileReader is the part of a node's file system that this package needs.
type FileReader interface {
	ReadFile(path string) ([]byte, error)
}

// LoadCA reads base.crt and base.key. If base.crt is a bundle, it uses the certificate that matches the key.
func LoadCA(root FileReader, base string) (*Pair, error) {
	keyPEM, err := root.ReadFile(base + ".key")
	if err != nil {
		return nil, err
	}
	if err := checkKeyEncoding(base+".key", keyPEM); err != nil {
		return nil, err
	}
	bundlePEM, err := root.ReadFile(base + ".crt")
	if err != nil {
		return nil, err
	}
	bundle, _ := certutil.ParseCertsPEM(bundlePEM)
	// A CA that was extended may be in the bundle twice. Prefer the certificate that expires last.
	slices.SortStableFunc(bundle, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	for _, cert := range bundle {
		if ca, err := Parse(EncodeChain(ancestry(cert, bundle)), keyPEM); err == nil && cert.IsCA {
			return ca, nil
		}
	}
	return nil, fmt.Errorf("%s.key is not the key of any CA certificate in %s.crt", base, base)
}

// ancestry returns cert, followed by its chain of issuers from the bundle.
func ancestry(cert *x509.Certificate, bundle []*x509.Certificate) []*x509.Certificate {
	chain := []*x509.Certificate{cert}
	for !isRoot(cert) {
		parent := slices.IndexFunc(bundle, func(candidate *x509.Certificate) bool {
			return !slices.Contains(chain, candidate) && cert.CheckSignatureFrom(candidate) == nil
		})
		if parent < 0 {
			break
		}
		cert = bundle[parent]
		chain = append(chain, cert)
	}
	return chain
}

func isRoot(cert *x509.Certificate) bool { return bytes.Equal(cert.RawIssuer, cert.RawSubject) }

// CA signs with a key on this machine.
type CA struct {
	Pair     *Pair
	Now      time.Time     // the time on the machine that will verify the certificate, if that is known
	Lifetime time.Duration // zero, or more than MaxLifetime, means MaxLifetime
	// Endorsements are cross-signed certificates for this CA. They are appended to each certificate that it signs, for
	// clients that trust only the previous CA.
	Endorsements Bundle
}

// Issue signs the request. It lets a CA be used as an issue.Source.
func (c CA) Issue(_ context.Context, request Request) ([]byte, error) {
	return c.Sign(request.Subject, request.Key.Public())
}

// NewPair creates a key and a client certificate for it.
func (c CA) NewPair(subject pkix.Name) (*Pair, error) {
	return c.newPair(subject, x509.ExtKeyUsageClientAuth, certutil.AltNames{})
}

// NewServingPair creates a key and a serving certificate for the same subject and names as old.
func (c CA) NewServingPair(old *x509.Certificate) (*Pair, error) {
	return c.newPair(old.Subject, x509.ExtKeyUsageServerAuth, certutil.AltNames{DNSNames: old.DNSNames, IPs: old.IPAddresses})
}

func (c CA) newPair(subject pkix.Name, usage x509.ExtKeyUsage, names certutil.AltNames) (*Pair, error) {
	request, err := GenerateRequest(subject)
	if err != nil {
		return nil, err
	}
	certPEM, err := c.sign(subject, request.Key.Public(), usage, names)
	if err != nil {
		return nil, err
	}
	return Parse(certPEM, request.KeyPEM)
}

// Validity returns the dates of a certificate signed now. It expires with the CA at the latest.
func (c CA) Validity() (notBefore, notAfter time.Time, err error) {
	lifetime := c.Lifetime
	if lifetime <= 0 || lifetime > MaxLifetime {
		lifetime = MaxLifetime
	}
	if lifetime >= ShortLifetime {
		lifetime -= Backdate
	}
	_, notAfter, err = c.ValidityAsKubeadm(lifetime)
	return c.Now.Add(-Backdate), notAfter, err
}

// ValidityAsKubeadm is like Validity, but computes the dates as "kubeadm certs renew" does, and does not limit the
// period.
func (c CA) ValidityAsKubeadm(period time.Duration) (notBefore, notAfter time.Time, err error) {
	if c.Pair.ExpiredAt(c.Now) {
		err = fmt.Errorf("the CA expired on %s", c.Pair.NotAfter().UTC().Format(time.DateOnly))
	}
	return c.Now.Add(-constants.CertificateBackdate), Earliest(c.Now.Add(period), c.Pair.NotAfter()), err
}

// Bundle encodes a certificate that this CA has just signed as PEM, followed by the intermediates and endorsements.
// Every leaf certificate that we sign passes through Bundle, so it also verifies that a peer would accept the
// certificate.
func (c CA) Bundle(cert *x509.Certificate) ([]byte, error) {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), CurrentTime: c.Now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	options.Roots.AddCert(c.Pair.Leaf())
	if len(cert.ExtKeyUsage) > 0 {
		options.KeyUsages = cert.ExtKeyUsage
	}
	// If the CA starts in the future but within toleratedLag, assume that our clock is behind and that the CA is
	// usable.
	if start := c.Pair.Leaf().NotBefore; start.After(c.Now) && start.Sub(c.Now) <= toleratedLag && start.Before(cert.NotAfter) {
		options.CurrentTime = start
	}
	if _, err := cert.Verify(options); err != nil {
		return nil, fmt.Errorf("the certificate that the CA %q has signed would not be accepted: %w", c.Pair.Leaf().Subject.CommonName, err)
	}
	intermediates := slices.DeleteFunc(slices.Clone(c.Pair.Chain), isRoot)
	return EncodeChain(slices.Concat([]*x509.Certificate{cert}, intermediates, c.Endorsements)), nil
}

// Sign issues a client certificate for a public key.
func (c CA) Sign(subject pkix.Name, key crypto.PublicKey) ([]byte, error) {
	return c.sign(subject, key, x509.ExtKeyUsageClientAuth, certutil.AltNames{})
}

func (c CA) sign(subject pkix.Name, key crypto.PublicKey, usage x509.ExtKeyUsage, names certutil.AltNames) ([]byte, error) {
	notBefore, notAfter, err := c.Validity()
	if err != nil {
		return nil, err
	}
	cert, err := pkiutil.NewSignedCert(&pkiutil.CertConfig{
		Config: certutil.Config{
			CommonName:   subject.CommonName,
			Organization: subject.Organization,
			Usages:       []x509.ExtKeyUsage{usage},
			AltNames:     names,
			NotBefore:    notBefore,
		},
		NotAfter: notAfter,
	}, publicOnly{key}, c.Pair.Leaf(), c.Pair.Key(), false)
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the CA key: %w", err)
	}
	return c.Bundle(cert)
}

// publicOnly wraps a public key for kubeadm's signer, which expects a private key. The private key can then stay on its
// node.
type publicOnly struct{ key crypto.PublicKey }

func (p publicOnly) Public() crypto.PublicKey { return p.key }

func (publicOnly) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.ErrUnsupported
}
