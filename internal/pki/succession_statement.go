package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"fmt"
)

// Statement is something that a CA's key says about another CA. Unlike an endorsement it is not a certificate,
// so no TLS peer and no worker takes it as a reason to trust anybody.
type Statement string

// The prefixes keep the kinds of statement apart. No certificate or TLS handshake begins with one of them.
const (
	handsOverPrefix = "kubeadm-finalize: this cluster's hand-over file holds the CA\n"
	abandonsPrefix  = "kubeadm-finalize: never adopt the CA key\n"
)

// HandsOver says that a hand-over file with this new CA was made on a control-plane node of the signer's cluster.
func HandsOver(successor *x509.Certificate) Statement {
	return Statement(handsOverPrefix + string(successor.Raw))
}

// Abandons says that the key with this hash will never be a CA of the signer's cluster, whatever has endorsed it.
func Abandons(keyHash string) Statement { return Statement(abandonsPrefix + keyHash) }

// Sign returns a signature that SignedBy accepts.
func (s Statement) Sign(ca *Pair) ([]byte, error) {
	_, hash := statementAlgorithm(ca.Leaf())
	signature, err := crypto.SignMessage(ca.Key(), rand.Reader, []byte(s), hash)
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the CA key: %w", err)
	}
	if !s.SignedBy(ca.Leaf(), signature) {
		return nil, fmt.Errorf("a signature by the key of %q does not verify", ca.Leaf().Subject.CommonName)
	}
	return signature, nil
}

// SignedBy reports whether the CA's key has made the signature for this statement.
func (s Statement) SignedBy(ca *x509.Certificate, signature []byte) bool {
	algorithm, _ := statementAlgorithm(ca)
	return ca.CheckSignature(algorithm, []byte(s), signature) == nil
}

func statementAlgorithm(ca *x509.Certificate) (x509.SignatureAlgorithm, crypto.Hash) {
	switch ca.PublicKeyAlgorithm {
	case x509.ECDSA:
		return x509.ECDSAWithSHA256, crypto.SHA256
	case x509.Ed25519:
		return x509.PureEd25519, 0
	default:
		return x509.SHA256WithRSA, crypto.SHA256
	}
}
