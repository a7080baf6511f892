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

// reuseOrReplace returns the pair to reuse, or else the reason to issue one.
func (o Order) reuseOrReplace(present []byte, ca pki.CA) (Result, error) {
	if len(bytes.TrimSpace(present)) == 0 {
		return Result{Issued: "there was none"}, ca.CheckClock()
	}
	pair, err := o.recognize(present)
	if err != nil {
		return Result{}, remedy.With(fmt.Errorf("%s is left as it is, because %w", o.Path, err), "give --out another file")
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
		return nil, errors.New("its certificate is not only a client's")
	case leaf.Subject.CommonName != o.Subject.CommonName:
		return nil, fmt.Errorf("its certificate is for %q", leaf.Subject.CommonName)
	case bytes.Count(content, []byte("-----BEGIN ")) != len(pair.Chain)+1:
		return nil, errors.New("it holds more than a certificate and its key")
	}
	return pair, nil
}

// reasonToReplace never gives a reason that would hold for the replacement too.
func (o Order) reasonToReplace(pair *pki.Pair, ca pki.CA) string {
	switch leaf := pair.Leaf(); {
	case leaf.CheckSignatureFrom(ca.Pair.Leaf()) != nil || !bytes.Equal(leaf.RawIssuer, ca.Pair.Leaf().RawSubject):
		return "the last one was from another CA"
	case !sets.New(leaf.Subject.Organization...).Equal(sets.New(o.Subject.Organization...)):
		return "the last one had other organizations"
	case clockBehind(ca) && !pair.ExpiredAt(ca.Now): // it is the clock that is wrong, not the certificate
		return ""
	case ca.Now.Before(pair.NotBefore()):
		return "the last one was not valid before " + pki.Moment(pair.NotBefore()) + ", so a clock is or was wrong"
	case ca.Now.After(pair.Life().DueAt(pki.Margin{Before: o.RenewBefore})) && !endsWithCA(pair, ca):
		return "the last one was due"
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
		return fmt.Sprintf("this machine's clock says %s, which is before the CA was made; correct it", pki.Moment(ca.Now))
	case endsWithCA(pair, ca):
		return fmt.Sprintf("the CA expires on %s, and no certificate from it can last longer; see kubeadm-finalize ca extend --help", pki.Moment(ca.Pair.NotAfter()))
	}
	return ""
}
