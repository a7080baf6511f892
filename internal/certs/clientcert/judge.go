package clientcert

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// reuseOrReplace returns the certificate and key to reuse, or else the reason to issue new ones.
func (o Order) reuseOrReplace(present []byte, ca pki.CA) (Result, error) {
	if len(bytes.TrimSpace(present)) == 0 {
		return Result{Issued: "the file was missing or empty"}, ca.CheckClock()
	}
	pair, err := o.recognize(present)
	if err != nil {
		return Result{}, remedy.With(fmt.Errorf("refusing to overwrite %s, because %w", o.Path, err), "use a different path for --out")
	}
	if reason := o.reasonToReplace(pair, ca); reason != "" || ca.Pair.ExpiredAt(ca.Now) {
		return Result{Issued: reason}, ca.CheckClock()
	}
	return Result{Pair: pair, Warning: warning(pair, ca)}, nil
}

// recognize accepts only what an earlier call with this common name could have written.
func (o Order) recognize(content []byte) (*pki.Pair, error) {
	pair, err := pki.Parse(content, content)
	if err != nil {
		return nil, err
	}
	switch leaf := pair.Leaf(); {
	case leaf.IsCA || !slices.Equal(leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}):
		return nil, errors.New("its certificate is not a client-only certificate")
	case leaf.Subject.CommonName != o.Subject.CommonName:
		return nil, fmt.Errorf("its certificate is for %q", leaf.Subject.CommonName)
	case bytes.Count(content, []byte("-----BEGIN ")) != len(pair.Chain)+1:
		return nil, errors.New("it holds more than a certificate and its key")
	}
	return pair, nil
}

// reasonToReplace returns why the certificate must be replaced, or "". It never gives a reason that would also apply to
// the replacement, because then every call would issue a new certificate.
func (o Order) reasonToReplace(pair *pki.Pair, ca pki.CA) string {
	switch leaf := pair.Leaf(); {
	case leaf.CheckSignatureFrom(ca.Pair.Leaf()) != nil || !bytes.Equal(leaf.RawIssuer, ca.Pair.Leaf().RawSubject):
		return "the previous certificate was from another CA"
	case !sets.New(leaf.Subject.Organization...).Equal(sets.New(o.Subject.Organization...)):
		return "the previous certificate had different organizations"
	case clockBehind(ca) && !pair.ExpiredAt(ca.Now): // the clock is wrong, not the certificate
		return ""
	case ca.Now.Before(pair.NotBefore()):
		return "the previous certificate was not valid before " + pki.Moment(pair.NotBefore()) + ", so a clock is or was wrong"
	case ca.Now.After(pair.Life().DueAt(pki.Margin{Before: o.RenewBefore})) && !endsWithCA(pair, ca):
		return "the previous certificate was due for renewal"
	}
	return ""
}

func clockBehind(ca pki.CA) bool { return ca.Now.Before(ca.Pair.NotBefore()) }

func endsWithCA(pair *pki.Pair, ca pki.CA) bool {
	return !pair.NotAfter().Before(ca.Pair.NotAfter())
}

func warning(pair *pki.Pair, ca pki.CA) string {
	switch {
	case clockBehind(ca):
		return fmt.Sprintf("this machine's clock says %s, which is before the CA was created; correct the clock", pki.Moment(ca.Now))
	case endsWithCA(pair, ca):
		return fmt.Sprintf("the CA expires on %s, and no certificate that it signs can be valid for longer; see kubeadm-finalize ca extend --help", pki.Moment(ca.Pair.NotAfter()))
	}
	return ""
}
