package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// checkKeyEncoding explains a key that may well be the right one, in a form that Kubernetes does not read.
// It returns nil for any other content.
func checkKeyEncoding(path string, data []byte) error {
	var cause, inform string
	block, _ := pem.Decode(firstKey(data))
	switch {
	case block != nil && (block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED")):
		cause = "is encrypted with a passphrase"
	case isEncryptedDERKey(data):
		cause, inform = "is encrypted with a passphrase, and in DER format", " -inform DER"
	case isDERKey(data):
		cause, inform = "is in DER format", " -inform DER"
	default:
		return nil
	}
	return remedy.Final(fmt.Errorf("%s %s, but must be unencrypted PEM", path, cause),
		fmt.Sprintf("convert it:  openssl pkey%s -in %s -out %s\n", inform, remedy.Quote(path), remedy.Quote(path+".pem"))+
			"then move the original to a safe place, give the new file its name, and run this again")
}

func isDERKey(data []byte) bool {
	_, pkcs8 := x509.ParsePKCS8PrivateKey(data)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(data)
	_, sec1 := x509.ParseECPrivateKey(data)
	return pkcs8 == nil || pkcs1 == nil || sec1 == nil
}

// isEncryptedDERKey recognises the EncryptedPrivateKeyInfo of RFC 5208.
func isEncryptedDERKey(data []byte) bool {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Encrypted []byte
	}
	_, err := asn1.Unmarshal(data, &info)
	return err == nil
}
