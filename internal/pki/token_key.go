package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pkiutil"
)

// TokenKey is kubeadm's name for sa.key, which signs the tokens of service accounts.
const TokenKey = "sa"

var inToken = base64.RawURLEncoding

// WrapTokenKey returns sa.key with a certificate that never expires, so that a rotation can store and compare it as it
// does a CA. Nothing trusts that certificate.
func WrapTokenKey(keyPEM []byte) (*Pair, error) {
	request, err := NewRequest(pkix.Name{}, keyPEM)
	if err != nil {
		return nil, err
	}
	cert, err := WrapPublicKey(request.Key.Public(), request.Key)
	if err != nil {
		return nil, err
	}
	return Parse(EncodeChain(Bundle{cert}), keyPEM)
}

// WrapPublicKey is like WrapTokenKey for a key in sa.pub. Any key will do as the signer.
func WrapPublicKey(public crypto.PublicKey, signer crypto.Signer) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: TokenKey}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true,
	}
	return create(template, template, public, signer)
}

// NewTokenKey returns a wrapped key of the same type as old.
func NewTokenKey(old *Pair) (*Pair, error) {
	key, err := pkiutil.NewPrivateKey(AlgorithmOf(old.Leaf()))
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return WrapTokenKey(keyPEM)
}

// KeyID returns the ID by which a token names the key that has signed it. The ID is public.
func KeyID(wrapped *x509.Certificate) string {
	sum := sha256.Sum256(wrapped.RawSubjectPublicKeyInfo)
	return inToken.EncodeToString(sum[:])
}

type tokenHeader struct {
	Algorithm string `json:"alg"`
	KeyID     string `json:"kid"`
}

// tokenStart matches a token's header and the start of its claims. Both are JSON objects, which begin like this in base64.
var tokenStart = regexp.MustCompile(`(eyJ[\w-]+)\.eyJ`)

// SignersIn returns the key ID of each token in a text. It verifies nothing.
func SignersIn(text []byte) (ids []string) {
	for _, match := range tokenStart.FindAllSubmatch(text, -1) {
		var header tokenHeader
		if decoded, err := inToken.AppendDecode(nil, match[1]); err == nil && json.Unmarshal(decoded, &header) == nil {
			ids = append(ids, header.KeyID)
		}
	}
	return ids
}

// Resign returns a token with the same claims, signed by another key. It is for testing which keys a server accepts.
func Resign(token string, key *Pair) (string, error) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return "", errors.New("the token is not a JSON Web Token")
	}
	header, hash, size := tokenHeader{"RS256", KeyID(key.Leaf())}, crypto.SHA256, 0
	if public, isECDSA := key.Leaf().PublicKey.(*ecdsa.PublicKey); isECDSA {
		bits := public.Params().BitSize
		size, hash = (bits+7)/8, map[int]crypto.Hash{256: crypto.SHA256, 384: crypto.SHA384, 521: crypto.SHA512}[bits]
		header.Algorithm = fmt.Sprint("ES", min(bits, 512))
	}
	encoded, err := json.Marshal(header)
	if err != nil {
		return "", err
	}
	signed := inToken.EncodeToString(encoded) + "." + parts[1]
	signature, err := crypto.SignMessage(key.Key(), rand.Reader, []byte(signed), hash)
	if err == nil && size > 0 { // a token has the two numbers of an ECDSA signature side by side, and not in ASN.1
		var numbers struct{ R, S *big.Int }
		if _, err = asn1.Unmarshal(signature, &numbers); err == nil {
			signature = append(numbers.R.FillBytes(make([]byte, size)), numbers.S.FillBytes(make([]byte, size))...)
		}
	}
	return signed + "." + inToken.EncodeToString(signature), err
}
