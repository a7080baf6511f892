// Package testpki mints certificates for tests, with any subject, dates and issuer.
//
// Minting fails only on a mistake in the calling test, so it panics and returns no error.
// That lets tables, property tests and scripts call it without a testing.T.
package testpki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"
)

// Day and Year keep dates in tests readable.
const (
	Day  = 24 * time.Hour
	Year = 365 * Day
)

// Spec describes a certificate. Every field is optional.
type Spec struct {
	CommonName   string
	Organization []string
	// NotBefore defaults to an hour ago, and NotAfter to a year after NotBefore.
	// A CA's default to twenty years either side of now, so that they cover any leaf's.
	NotBefore, NotAfter time.Time
	// Hosts are the DNS names and IP addresses that the certificate is for.
	Hosts []string
	// Usages defaults to client authentication.
	Usages []x509.ExtKeyUsage
	// KeyType is the kind of key to generate, unless Key supplies one.
	KeyType KeyType
	Key     crypto.Signer
}

// Node describes the client certificate of the named node's kubelet.
func Node(name string, notBefore, notAfter time.Time) Spec {
	return Spec{
		CommonName:   "system:node:" + name,
		Organization: []string{"system:nodes"},
		NotBefore:    notBefore,
		NotAfter:     notAfter,
	}
}

// CA is a pair that can sign others.
type CA struct{ Pair }

// NewCA makes a self-signed CA, named "kubernetes" by default as kubeadm's is.
func NewCA(spec Spec) *CA {
	template, key := spec.caTemplate(), spec.key()
	return &CA{Pair{Cert: sign(template, template, key.Public(), key), Key: key}}
}

// LoadCA reads an existing CA, such as a cluster's ca.crt and ca.key.
func LoadCA(certPEM, keyPEM []byte) (*CA, error) {
	loaded, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("loading a CA: %w", err)
	}
	key, ok := loaded.PrivateKey.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("loading a CA: a %T cannot sign", loaded.PrivateKey)
	}
	return &CA{Pair{Cert: loaded.Leaf, Key: key}}, nil
}

// Intermediate makes a CA below this one. The pairs that it issues carry it in their chain.
func (ca *CA) Intermediate(spec Spec) *CA {
	if spec.CommonName == "" {
		spec.CommonName = ca.Cert.Subject.CommonName + "-intermediate"
	}
	return &CA{ca.issue(spec.caTemplate(), spec.key())}
}

// Issue makes a leaf certificate and its key.
func (ca *CA) Issue(spec Spec) Pair {
	return ca.issue(spec.template(), spec.key())
}

// Server makes a serving certificate for the hosts, or for loopback when there are none.
// Like a CA's, its dates cover any clock that a test may pretend to have.
func (ca *CA) Server(hosts ...string) Pair {
	if len(hosts) == 0 {
		hosts = []string{"127.0.0.1", "::1", "localhost"}
	}
	return ca.Issue(Spec{
		CommonName: hosts[0],
		Hosts:      hosts,
		NotBefore:  ca.Cert.NotBefore,
		NotAfter:   ca.Cert.NotAfter,
		Usages:     []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// Sign answers a request with a certificate for its subject and key: a serving certificate if the request has names,
// and otherwise a client certificate. The pair has no Key.
func (ca *CA) Sign(request *x509.CertificateRequest, notBefore, notAfter time.Time) Pair {
	template := Spec{NotBefore: notBefore, NotAfter: notAfter}.template()
	template.RawSubject, template.DNSNames, template.IPAddresses = request.RawSubject, request.DNSNames, request.IPAddresses
	if len(request.DNSNames)+len(request.IPAddresses) > 0 {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	return Pair{Cert: sign(template, ca.Cert, request.PublicKey, ca.Key), Chain: ca.intermediates()}
}

// Pool trusts this CA alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Cert)
	return pool
}

func (ca *CA) issue(template *x509.Certificate, key crypto.Signer) Pair {
	return Pair{Cert: sign(template, ca.Cert, key.Public(), ca.Key), Chain: ca.intermediates(), Key: key}
}

// intermediates is the chain that this CA's certificates need to reach the root.
func (ca *CA) intermediates() []*x509.Certificate {
	if ca.Cert.CheckSignatureFrom(ca.Cert) == nil {
		return nil
	}
	return ca.certificates()
}

func (s Spec) template() *x509.Certificate {
	if s.NotBefore.IsZero() {
		s.NotBefore = time.Now().Add(-time.Hour)
	}
	if s.NotAfter.IsZero() {
		s.NotAfter = s.NotBefore.Add(Year)
	}
	if s.Usages == nil {
		s.Usages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: s.CommonName, Organization: s.Organization},
		NotBefore:             s.NotBefore,
		NotAfter:              s.NotAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           s.Usages,
		BasicConstraintsValid: true,
	}
	for _, host := range s.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

func (s Spec) caTemplate() *x509.Certificate {
	if s.CommonName == "" {
		s.CommonName = "kubernetes"
	}
	if s.NotBefore.IsZero() {
		s.NotBefore = time.Now().Add(-20 * Year)
	}
	if s.NotAfter.IsZero() {
		s.NotAfter = time.Now().Add(20 * Year)
	}
	template := s.template()
	template.IsCA = true
	template.KeyUsage |= x509.KeyUsageCertSign
	template.ExtKeyUsage = s.Usages
	return template
}

func sign(template, parent *x509.Certificate, public crypto.PublicKey, signer crypto.Signer) *x509.Certificate {
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, public, signer))))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("testpki: %w", err))
	}
	return value
}

// Redate returns the CA signed anew with its own key, as when somebody extends it.
func (ca *CA) Redate(notBefore, notAfter time.Time) *CA {
	template := Spec{CommonName: ca.Cert.Subject.CommonName, NotBefore: notBefore, NotAfter: notAfter}.caTemplate()
	template.SubjectKeyId = ca.Cert.SubjectKeyId // OpenSSL finds a certificate's CA by this
	return &CA{Pair: Pair{Cert: sign(template, template, ca.Key.Public(), ca.Key), Key: ca.Key}}
}
