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
	// Backdate is how early a certificate starts, so that a server whose clock is behind accepts it.
	Backdate = time.Hour
	// MaxLifetime is the longest that a certificate signed here lasts.
	MaxLifetime = constants.CertificateValidityPeriod
	// ShortLifetime is the lifetime below which backdating is added on top, as the cluster's signer does.
	ShortLifetime = 8 * time.Hour
)

// FileReader is a node's file system, as far as this package needs it.
type FileReader interface {
	ReadFile(path string) ([]byte, error)
}

// LoadCA reads the pair base.crt and base.key. In a bundle, the certificate of the key is the CA.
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
	// A CA that was renewed with the same key may be there twice.
	slices.SortStableFunc(bundle, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	for _, cert := range bundle {
		if ca, err := Parse(EncodeChain(ancestry(cert, bundle)), keyPEM); err == nil && cert.IsCA {
			return ca, nil
		}
	}
	return nil, fmt.Errorf("%s.key is not the key of any CA certificate in %s.crt", base, base)
}

// ancestry returns cert and those of the bundle that lead from it towards a root.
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
	Now      time.Time     // by the clock of whoever will check the certificate, if that is known
	Lifetime time.Duration // zero, or more than MaxLifetime, means MaxLifetime
	// Endorsements are appended to what it signs, for clients that know only its predecessor.
	Endorsements Bundle
}

// Issue signs the request, which makes a CA a source of certificates.
func (c CA) Issue(_ context.Context, request Request) ([]byte, error) {
	return c.Sign(request.Subject, request.Key.Public())
}

// NewPair makes a key, and certifies it as a client.
func (c CA) NewPair(subject pkix.Name) (*Pair, error) {
	request, err := GenerateRequest(subject)
	if err != nil {
		return nil, err
	}
	certPEM, err := c.Sign(subject, request.Key.Public())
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

// ValidityAsKubeadm is Validity by the rule of "kubeadm certs renew", for a period of any length.
func (c CA) ValidityAsKubeadm(period time.Duration) (notBefore, notAfter time.Time, err error) {
	if c.Pair.ExpiredAt(c.Now) {
		err = fmt.Errorf("the CA expired on %s", c.Pair.NotAfter().UTC().Format(time.DateOnly))
	}
	return c.Now.Add(-constants.CertificateBackdate), Earliest(c.Now.Add(period), c.Pair.NotAfter()), err
}

// Bundle returns a certificate that this CA has just signed as PEM, with the intermediates that lead
// to the root. Every leaf that we sign passes through here, so this is where we refuse one that a
// peer would not accept.
func (c CA) Bundle(cert *x509.Certificate) ([]byte, error) {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), CurrentTime: c.Now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	options.Roots.AddCert(c.Pair.Leaf())
	if len(cert.ExtKeyUsage) > 0 {
		options.KeyUsages = cert.ExtKeyUsage
	}
	// A CA that starts within toleratedLag shows that our clock is behind, and not that the CA is unusable.
	if start := c.Pair.Leaf().NotBefore; start.After(c.Now) && start.Sub(c.Now) <= toleratedLag && start.Before(cert.NotAfter) {
		options.CurrentTime = start
	}
	if _, err := cert.Verify(options); err != nil {
		return nil, fmt.Errorf("the certificate that the CA %q has signed would not be accepted: %w", c.Pair.Leaf().Subject.CommonName, err)
	}
	intermediates := slices.DeleteFunc(slices.Clone(c.Pair.Chain), isRoot)
	return EncodeChain(slices.Concat([]*x509.Certificate{cert}, intermediates, c.Endorsements)), nil
}

// Sign certifies a public key as a client.
func (c CA) Sign(subject pkix.Name, key crypto.PublicKey) ([]byte, error) {
	notBefore, notAfter, err := c.Validity()
	if err != nil {
		return nil, err
	}
	cert, err := pkiutil.NewSignedCert(&pkiutil.CertConfig{
		Config: certutil.Config{
			CommonName:   subject.CommonName,
			Organization: subject.Organization,
			Usages:       []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
			NotBefore:    notBefore,
		},
		NotAfter: notAfter,
	}, publicOnly{key}, c.Pair.Leaf(), c.Pair.Key(), false)
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the CA key: %w", err)
	}
	return c.Bundle(cert)
}

// publicOnly lets kubeadm's signer, which asks for a whole key, certify one that stays on its node.
type publicOnly struct{ key crypto.PublicKey }

func (p publicOnly) Public() crypto.PublicKey { return p.key }

func (publicOnly) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.ErrUnsupported
}
