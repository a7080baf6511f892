package testpki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"
)

func TestPairVerifiesThroughItsOwnChain(t *testing.T) {
	root := NewCA(Spec{})
	issuer := root.Intermediate(Spec{}).Intermediate(Spec{})
	start := time.Now().Add(-400 * Day).Truncate(time.Second)
	for keyType, algorithm := range map[KeyType]x509.PublicKeyAlgorithm{ECDSA: x509.ECDSA, RSA: x509.RSA} {
		spec := Node("w1", start, start.Add(Day))
		spec.KeyType = keyType
		pair := issuer.Issue(spec)
		loaded, err := tls.X509KeyPair(pair.PEM(), pair.PEM())
		if err != nil {
			t.Fatal(err)
		}
		cert := loaded.Leaf
		if cert.PublicKeyAlgorithm != algorithm || cert.Subject.String() != "CN=system:node:w1,O=system:nodes" || !cert.NotAfter.Equal(spec.NotAfter) {
			t.Errorf("got a %v certificate for %v until %v", cert.PublicKeyAlgorithm, cert.Subject, cert.NotAfter)
		}
		chain := x509.NewCertPool()
		chain.AppendCertsFromPEM(pair.CertPEM())
		options := x509.VerifyOptions{Roots: root.Pool(), Intermediates: chain, CurrentTime: start, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		if _, err := cert.Verify(options); err != nil {
			t.Error(err)
		}
	}
}

func TestLoadedCASignsServersAndRequests(t *testing.T) {
	original := NewCA(Spec{})
	ca, err := LoadCA(original.CertPEM(), original.KeyPEM())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := ca.Server().Cert.Verify(x509.VerifyOptions{Roots: original.Pool(), DNSName: "127.0.0.1"}); err != nil {
		t.Error(err)
	}

	key := NewKey(ECDSA)
	der := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "asker"}}, key))
	signed := ca.Sign(must(x509.ParseCertificateRequest(der)), time.Time{}, time.Time{})
	signed.Key = key
	if _, err := tls.X509KeyPair(signed.CertPEM(), signed.KeyPEM()); err != nil || signed.Cert.Subject.CommonName != "asker" || len(signed.Chain) != 0 {
		t.Errorf("signed %v with %d intermediates: %v", signed.Cert.Subject, len(signed.Chain), err)
	}
}
