package exchange

import (
	"bytes"
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestTidyCertificate(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	pair := ca.Issue(testpki.Spec{})
	for name, test := range map[string]struct{ given, want []byte }{
		"DER":          {pair.Cert.Raw, pair.CertPEM()},
		"CA first":     {slices.Concat(ca.CertPEM(), pair.CertPEM()), slices.Concat(pair.CertPEM(), ca.CertPEM())},
		"with its key": {slices.Concat(pair.KeyPEM(), pair.CertPEM()), pair.PEM()},
		"indented":     {bytes.ReplaceAll(pair.CertPEM(), []byte("\n"), []byte("\n    ")), pair.CertPEM()},
		"truncated":    {pair.CertPEM()[:300], nil},
	} {
		if !bytes.Equal(TidyCertificate(test.given), test.want) {
			t.Errorf("%s: not the expected PEM", name)
		}
	}
}
