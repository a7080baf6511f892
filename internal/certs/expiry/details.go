package expiry

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Details are what an audit asks about a certificate, besides its expiry.
type Details struct {
	Path    string `json:"path,omitempty"`
	Subject string `json:"subject,omitempty"`
	KeyType
	SignatureAlgorithm string `json:"signatureAlgorithm,omitempty"`
	// SerialNumber and Fingerprint are in hexadecimal. Fingerprint is the SHA-256 sum of the certificate.
	SerialNumber string `json:"serialNumber,omitempty"`
	Fingerprint  string `json:"fingerprint,omitempty"`
	// Names are its DNS names and IP addresses.
	Names     []string  `json:"names,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
}

// KeyType is a key's algorithm, and its size in bits.
type KeyType struct {
	Algorithm string `json:"algorithm,omitempty"`
	KeySize   int    `json:"keySize,omitempty"`
}

// Key is a private key that has no certificate, and so never expires.
type Key struct {
	Name string `json:"name"`
	Path string `json:"path"`
	KeyType
	// Fingerprint is the SHA-256 sum of the public key in DER, in hexadecimal.
	Fingerprint string `json:"fingerprint,omitempty"`
	Missing     bool   `json:"missing"`
	Error       string `json:"error,omitempty"`
}

func detailsOf(found pki.Examined) Details {
	cert := found.Cert()
	return Details{
		Path: found.Path, Subject: cert.Subject.String(), KeyType: typeOf(cert.PublicKey), SignatureAlgorithm: cert.SignatureAlgorithm.String(),
		SerialNumber: fmt.Sprintf("%X", cert.SerialNumber.Bytes()), Fingerprint: fmt.Sprintf("%X", sha256.Sum256(cert.Raw)),
		Names: pki.NamesIn(cert), NotBefore: cert.NotBefore.UTC(),
	}
}

func typeOf(key crypto.PublicKey) KeyType {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return KeyType{x509.RSA.String(), key.N.BitLen()}
	case *ecdsa.PublicKey:
		return KeyType{x509.ECDSA.String(), key.Params().BitSize}
	case ed25519.PublicKey:
		return KeyType{x509.Ed25519.String(), 8 * len(key)}
	}
	return KeyType{Algorithm: "unknown"}
}

// keys returns sa.key, which signs the service account tokens. If it is optional, a missing file gets no row.
func (n Node) keys(optional bool) []Key {
	row := Key{Name: constants.ServiceAccountPrivateKeyName, Path: filepath.Join(n.PKIDir, constants.ServiceAccountPrivateKeyName)}
	content, err := n.Root.ReadFile(row.Path)
	switch row.Missing = errors.Is(err, fs.ErrNotExist); {
	case row.Missing && optional:
		return nil
	case row.Missing:
		return []Key{row}
	}
	if err == nil {
		err = hostfs.PathError("read", row.Path, row.describe(content))
	}
	if err != nil {
		row.Error = err.Error()
	}
	return []Key{row}
}

func (k *Key) describe(content []byte) error {
	public, err := keyutil.ParsePublicKeysPEM(hostfs.Text(content)) // it also takes the public half of a private key
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKIXPublicKey(public[0])
	if err == nil {
		k.KeyType, k.Fingerprint = typeOf(public[0]), fmt.Sprintf("%X", sha256.Sum256(der))
	}
	return err
}
