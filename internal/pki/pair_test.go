package pki

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestParse(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	good, other, rsa := ca.Issue(testpki.Spec{}), ca.Issue(testpki.Spec{}), ca.Issue(testpki.Spec{KeyType: testpki.RSA})
	parameters := []byte("-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n")
	for name, tc := range map[string]struct {
		content []byte
		want    string
	}{
		"RSA":                  {rsa.PEM(), ""},
		"CRLF and comments":    {slices.Concat([]byte("# ours\r\n"), bytes.ReplaceAll(good.PEM(), []byte("\n"), []byte("\r\n"))), ""},
		"key first":            {slices.Concat(good.KeyPEM(), good.CertPEM()), ""},
		"openssl's parameters": {slices.Concat(good.CertPEM(), parameters, good.KeyPEM()), ""},
		"empty":                {nil, "empty"},
		"cut in the cert":      {good.PEM()[:100], "no complete PEM certificate"},
		"cut in the key":       {good.PEM()[:len(good.PEM())-40], "no complete PEM private key"},
		"mismatched":           {slices.Concat(good.CertPEM(), other.KeyPEM()), "another certificate"},
	} {
		_, err := Parse(tc.content, tc.content)
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestAChainEndsWithItsFirstCertificate(t *testing.T) {
	root, end := testpki.NewCA(testpki.Spec{}), time.Now().Add(testpki.Day).Truncate(time.Second)
	content := root.Intermediate(testpki.Spec{NotAfter: end}).Issue(testpki.Node("w1", time.Time{}, time.Time{})).PEM()
	pair, err := Parse(content, content)
	if err != nil {
		t.Fatal(err)
	}
	if !pair.NotAfter().Equal(end) || pair.NodeName() != "w1" || !pair.ChainsTo([]*x509.Certificate{root.Cert}, time.Now()) {
		t.Errorf("got node %q until %v", pair.NodeName(), pair.NotAfter())
	}
	if got, want := fmt.Sprintf("%+v", pair), `"system:node:w1" in ["system:nodes"]`; got != want {
		t.Errorf("it prints as %s", got)
	}
}

// FuzzParse requires that what we write to the store reads back as the pair that was read.
func FuzzParse(f *testing.F) {
	f.Add(testpki.NewCA(testpki.Spec{}).Intermediate(testpki.Spec{}).Issue(testpki.Spec{}).PEM())
	f.Fuzz(func(t *testing.T, content []byte) {
		pair, err := Parse(content, content)
		if err != nil {
			return
		}
		if again, err := Parse(pair.PEM(), pair.PEM()); !pair.Same(again) || len(again.Chain) != len(pair.Chain) {
			t.Errorf("it does not read back: %v", err)
		}
	})
}
