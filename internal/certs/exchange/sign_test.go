package exchange

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requestDER(edit func(*x509.CertificateRequest)) []byte {
	template := &x509.CertificateRequest{Subject: pki.NodeSubject("w1")}
	if edit != nil {
		edit(template)
	}
	return must(x509.CreateCertificateRequest(rand.Reader, template, testpki.NewKey(testpki.ECDSA)))
}

func armored(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func TestApproveRefuses(t *testing.T) {
	type csr = x509.CertificateRequest
	good := armored("CERTIFICATE REQUEST", requestDER(nil))
	altered := requestDER(nil)
	altered[len(altered)-1] ^= 1
	weak := must(x509.CreateCertificateRequest(rand.Reader, &csr{Subject: pki.NodeSubject("w1")}, must(rsa.GenerateKey(rand.Reader, 1024))))
	for name, test := range map[string]struct {
		data  []byte
		cause string
	}{
		"another node": {requestDER(func(r *csr) { r.Subject = pki.NodeSubject("w2") }), `"system:node:w2"`},
		"no group":     {requestDER(func(r *csr) { r.Subject.Organization = nil }), "in the groups []"},
		"extra group":  {requestDER(func(r *csr) { r.Subject.Organization = []string{"system:nodes", "system:masters"} }), "system:masters"},
		"DNS name":     {requestDER(func(r *csr) { r.DNSNames = []string{"w1"} }), "alternative names"},
		"IP address":   {requestDER(func(r *csr) { r.IPAddresses = []net.IP{net.IPv6loopback} }), "alternative names"},
		"URI":          {requestDER(func(r *csr) { r.URIs = []*url.URL{{Scheme: "spiffe", Host: "w1"}} }), "alternative names"},
		"altered":      {altered, "signature"},
		"weak key":     {weak, "1024 bits"},
		"two":          {slices.Concat(good, good), "2 requests"},
		"truncated":    {good[:len(good)/2], "not contain a complete certificate request"},
		"empty":        {nil, "not contain a complete certificate request"},
		"a pair":       {testpki.NewCA(testpki.Spec{}).PEM(), "not contain a complete certificate request"},
	} {
		if _, err := Approve(test.data, "w1"); err == nil || !strings.Contains(err.Error(), test.cause) || remedy.Of(err) == "" {
			t.Errorf("%s: got %v, want %q and a remedy", name, err, test.cause)
		}
	}
}

func TestSignGrantsOnlyANodesClientCertificate(t *testing.T) {
	root := testpki.NewCA(testpki.Spec{})
	intermediate := root.Intermediate(testpki.Spec{CommonName: "intermediate"})
	ca := pki.CA{Pair: must(pki.Parse(intermediate.PEM(), intermediate.PEM())), Now: time.Now(), Lifetime: 90 * testpki.Day}
	greedy := requestDER(func(r *x509.CertificateRequest) {
		r.Subject.OrganizationalUnit = []string{"admins"}
		r.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Value: must(asn1.Marshal(struct{ IsCA bool }{true}))}}
	})
	for _, data := range [][]byte{greedy, armored("CERTIFICATE REQUEST", greedy), armored("NEW CERTIFICATE REQUEST", greedy)} {
		chain := must(must(Approve(data, "w1")).Sign(ca))
		leaf := chain[0]
		if leaf.Subject.String() != "CN=system:node:w1,O=system:nodes" || leaf.IsCA ||
			!slices.Equal(leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) || leaf.NotAfter.Sub(leaf.NotBefore) != ca.Lifetime {
			t.Errorf("got %s, CA: %t, usages %v, until %s", leaf.Subject, leaf.IsCA, leaf.ExtKeyUsage, leaf.NotAfter)
		}
		if !(&pki.Pair{Chain: chain}).ChainsTo([]*x509.Certificate{root.Cert}, ca.Now) {
			t.Error("the chain does not lead to the root")
		}
	}
	for _, off := range []time.Duration{-30 * testpki.Year, 30 * testpki.Year} {
		ca.Now = time.Now().Add(off)
		if _, err := must(Approve(greedy, "w1")).Sign(ca); err == nil || !strings.Contains(err.Error(), "clock") {
			t.Errorf("with a clock that is off by %s: %v", off, err)
		}
	}
}
