package exchange

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	minRSABits = 2048
	askAgain   = "on the node:  kubeadm-finalize certs request"
)

var subjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}

// Approved is a request that asks for one node's client certificate and nothing else.
type Approved struct{ request *x509.CertificateRequest }

// Approve reads a CSR, in PEM or DER, and checks that it requests the named node's client certificate.
func Approve(data []byte, nodeName string) (Approved, error) {
	request, err := parseRequest(data)
	if err != nil {
		return Approved{}, remedy.With(err, askAgain)
	}
	got, want := request.Subject, pki.NodeSubject(nodeName)
	if got.CommonName != want.CommonName || !slices.Equal(got.Organization, want.Organization) {
		return Approved{}, remedy.With(fmt.Errorf("it requests the name %q in the groups %q, instead of %q in %q", got.CommonName, got.Organization, want.CommonName, want.Organization),
			"check --node-name, and that the request came from that node")
	}
	if err := checkRequest(request); err != nil {
		return Approved{}, remedy.With(err, askAgain)
	}
	return Approved{request}, nil
}

func parseRequest(data []byte) (*x509.CertificateRequest, error) {
	var found [][]byte
	for _, block := range pki.Blocks(data) {
		// Windows and Java put "NEW" in front.
		if strings.TrimPrefix(block.Type, "NEW ") == certutil.CertificateRequestBlockType {
			found = append(found, block.Bytes)
		}
	}
	switch {
	case len(found) > 1:
		return nil, fmt.Errorf("it holds %d requests, and only one can be signed at a time", len(found))
	case len(found) == 1:
		data = found[0]
	}
	request, err := x509.ParseCertificateRequest(data)
	if err != nil {
		return nil, errors.New("it does not contain a complete certificate request")
	}
	return request, nil
}

func checkRequest(request *x509.CertificateRequest) error {
	if request.CheckSignature() != nil {
		return errors.New("its signature is not valid, so it was damaged or altered")
	}
	if slices.ContainsFunc(request.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(subjectAltName) }) {
		return errors.New("it asks for alternative names, which a kubelet's client certificate must not have")
	}
	if key, ok := request.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() < minRSABits {
		return fmt.Errorf("its RSA key has %d bits, and at least %d are needed", key.N.BitLen(), minRSABits)
	}
	return nil
}

// Sign returns the certificate and any intermediates. Only the name, the group and the key are
// taken from the request, whatever else it holds.
func (a Approved) Sign(ca pki.CA) ([]*x509.Certificate, error) {
	if err := ca.CheckClock(); err != nil {
		return nil, err
	}
	signed, err := ca.Sign(a.request.Subject, a.request.PublicKey)
	if err != nil {
		return nil, err
	}
	return certutil.ParseCertsPEM(signed)
}
