package pki_test

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// The lab's clusters have RSA keys, so their API servers verify that kind of signature.
func TestATokenSignedWithECDSA(t *testing.T) {
	key, err := pki.WrapTokenKey(testpki.NewCA(testpki.Spec{}).KeyPEM())
	if err != nil {
		t.Fatal(err)
	}
	token, err := pki.Resign("e30.eyJhIjoxfQ.c2ln", key)
	if err != nil {
		t.Fatal(err)
	}
	end := strings.LastIndex(token, ".")
	signature, _ := base64.RawURLEncoding.DecodeString(token[end+1:])
	digest, public := sha256.Sum256([]byte(token[:end])), key.Leaf().PublicKey.(*ecdsa.PublicKey)
	if len(signature) != 64 || !ecdsa.Verify(public, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:])) {
		t.Error("the signature does not verify")
	}
	if ids := pki.SignersIn([]byte("users: [{token: " + token + "}]")); !slices.Equal(ids, []string{pki.KeyID(key.Leaf())}) {
		t.Errorf("the token names the keys %q", ids)
	}
}
