package pki

import (
	"crypto/x509"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func loadFrom(t *testing.T, bundle, key []byte) (*Pair, error) {
	t.Helper()
	dir := t.TempDir()
	root, err := hostfs.New(dir)
	if err = errors.Join(err, os.WriteFile(dir+"/ca.crt", bundle, 0o600), os.WriteFile(dir+"/ca.key", key, 0o600)); err != nil {
		t.Fatal(err)
	}
	return LoadCA(root, "/ca")
}

func TestValidity(t *testing.T) {
	const day, year = testpki.Day, testpki.Year
	now := time.Now().Truncate(time.Second)
	for name, tc := range map[string]struct{ lifetime, caLeft, want time.Duration }{
		"nothing to go by":    {0, 9 * year, year - time.Hour},
		"as the old one":      {30 * day, 9 * year, 30*day - time.Hour},
		"a year at most":      {5 * year, 9 * year, year - time.Hour},
		"short, not expired":  {7 * time.Minute, 9 * year, 7 * time.Minute},
		"expires with the CA": {year, day, day},
		"an expired CA":       {year, -day, 0},
	} {
		source := testpki.NewCA(testpki.Spec{NotAfter: now.Add(tc.caLeft)})
		ca, err := loadFrom(t, source.CertPEM(), source.KeyPEM())
		if err != nil {
			t.Fatal(err)
		}
		from, to, err := CA{Pair: ca, Now: now, Lifetime: tc.lifetime}.Validity()
		if (err != nil) != (tc.want == 0) || err == nil && (now.Sub(from) != time.Hour || to.Sub(now) != tc.want) {
			t.Errorf("%s: got %v to %v from now, and %v", name, from.Sub(now), to.Sub(now), err)
		}
	}
}

func TestAnIntermediateInABundleSignsWithItsChain(t *testing.T) {
	root, unrelated := testpki.NewCA(testpki.Spec{}), testpki.NewCA(testpki.Spec{})
	intermediate := root.Intermediate(testpki.Spec{}).Intermediate(testpki.Spec{})
	ca, err := loadFrom(t, slices.Concat(unrelated.CertPEM(), root.CertPEM(), intermediate.CertPEM()), intermediate.KeyPEM())
	if err != nil {
		t.Fatal(err)
	}
	key, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	request, requestErr := NewRequest(NodeSubject("w1"), key)
	cert, issueErr := CA{Pair: ca, Now: time.Now()}.Issue(t.Context(), request)
	pair, err := Parse(cert, key)
	if err = errors.Join(keyErr, requestErr, issueErr, err); err != nil {
		t.Fatal(err)
	}
	if len(pair.Chain) != 3 || pair.NodeName() != "w1" || !pair.ChainsTo([]*x509.Certificate{root.Cert}, time.Now()) {
		t.Errorf("got a chain of %d for %v", len(pair.Chain), pair)
	}
	if _, err := loadFrom(t, root.CertPEM(), unrelated.KeyPEM()); err == nil {
		t.Error("another CA's key was loaded")
	}
}
