package exchange

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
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

// signedData is the encoded OID 1.2.840.113549.1.7.2, with which a PKCS#7 bundle of certificates begins.
var signedData = []byte{0x06, 0x09, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x07, 0x02}

// RefusePKCS7 returns an error that says how to convert data if it is a PKCS#7 bundle, and otherwise nil.
// The error refers to the input as name, and the suggested command reads from file.
func RefusePKCS7(data []byte, name, file string) error {
	var inform string
	switch {
	case isPKCS7(data):
		inform = " -inform DER"
	// The PEM label cannot be trusted, because Windows labels a PKCS#7 block CERTIFICATE.
	case !slices.ContainsFunc(pki.Blocks(data), func(block *pem.Block) bool { return isPKCS7(block.Bytes) }):
		return nil
	}
	return remedy.With(fmt.Errorf("%s is a PKCS#7 bundle, not a certificate in PEM or DER", name),
		fmt.Sprintf("convert it, and give the new file instead:  openssl pkcs7 -print_certs%s -in %s -out %s", inform, remedy.Quote(file), remedy.Quote(file+".pem")))
}

// isPKCS7 looks for the OID right after the header of the outer sequence. encoding/asn1 would
// refuse the indefinite lengths that some CAs write.
func isPKCS7(der []byte) bool {
	const sequence, longestHeader = 0x30, 6
	at := bytes.Index(der, signedData)
	return at > 0 && at <= longestHeader && der[0] == sequence
}
