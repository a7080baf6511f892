package exchange

import (
	"crypto/x509"
	"encoding/pem"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// TidyCertificate returns what a CA sent back as clean PEM, with the client's certificate first.
// CAs also send DER, or put their own certificates in front.
func TidyCertificate(data []byte) []byte {
	if chain, err := x509.ParseCertificates(data); err == nil {
		data = pki.EncodeChain(chain)
	}
	var own, others []byte
	for _, block := range pki.Blocks(data) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && !cert.IsCA && block.Type == certutil.CertificateBlockType {
			own = append(own, pem.EncodeToMemory(block)...)
		} else {
			others = append(others, pem.EncodeToMemory(block)...)
		}
	}
	return slices.Concat(own, others)
}
