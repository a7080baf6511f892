package pki

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// Kubernetes' recipe for OpenSSL puts the CA's name and serial number into each certificate that the CA signs. OpenSSL
// then verifies that certificate only with a CA that has both.
func TestAnExtensionKeepsWhatOpenSSLIdentifiesTheCABy(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	pair, err := Parse(ca.CertPEM(), ca.KeyPEM())
	var extended *x509.Certificate
	if err == nil {
		extended, err = Extend(pair, time.Now(), ca.Cert.NotAfter.Add(testpki.Year))
	}
	if err != nil {
		t.Fatal(err)
	}
	if extended.SerialNumber.Cmp(ca.Cert.SerialNumber) != 0 || !bytes.Equal(extended.RawIssuer, ca.Cert.RawIssuer) || !bytes.Equal(extended.SubjectKeyId, ca.Cert.SubjectKeyId) {
		t.Errorf("the serial number was %x, and is %x", ca.Cert.SerialNumber, extended.SerialNumber)
	}
}
