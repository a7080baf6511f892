package pki_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func pairOf(t *testing.T, ca *testpki.CA) *pki.Pair {
	t.Helper()
	pair, err := pki.Parse(ca.CertPEM(), ca.KeyPEM())
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

func succeed(t *testing.T, old *pki.Pair) (*pki.Pair, *x509.Certificate) {
	t.Helper()
	successor, err := pki.Successor(old, time.Now(), time.Now().Add(10*testpki.Year))
	if err != nil {
		t.Fatal(err)
	}
	endorsement, err := pki.Endorse(old, successor.Leaf())
	if err != nil {
		t.Fatal(err)
	}
	return successor, endorsement
}

func clientOf(t *testing.T, ca pki.CA) *pki.Pair {
	t.Helper()
	ca.Now = time.Now()
	pair, err := ca.NewPair(pki.NodeSubject("w1"))
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

func TestAnExtensionChangesOnlyTheExpiry(t *testing.T) {
	old := pairOf(t, testpki.NewCA(testpki.Spec{Organization: []string{"ops"}}))
	end := old.NotAfter().Add(testpki.Year)
	extended, err := pki.Extend(old, time.Now(), end)
	if err != nil {
		t.Fatal(err)
	}
	before := old.Leaf()
	if !pki.SelfSigned(extended) || !pki.SameCA(extended, before) || !extended.NotAfter.Equal(end) || !extended.NotBefore.Equal(before.NotBefore) ||
		!bytes.Equal(extended.SubjectKeyId, before.SubjectKeyId) || extended.KeyUsage != before.KeyUsage || pki.KeyHash(extended) != pki.KeyHash(before) {
		t.Errorf("got %+v", extended)
	}
	signer, err := pki.Parse(pki.EncodeChain(pki.Bundle{extended}), old.KeyPEM())
	if err != nil {
		t.Fatal(err)
	}
	if !clientOf(t, pki.CA{Pair: old}).ChainsTo(signer.Chain, time.Now()) || !clientOf(t, pki.CA{Pair: signer}).ChainsTo(old.Chain, time.Now()) {
		t.Error("the leaves of one do not verify under the other")
	}
}

func TestAnEndorsementServesOnlyClientsOfTheOldCA(t *testing.T) {
	old := pairOf(t, testpki.NewCA(testpki.Spec{NotAfter: time.Now().Add(testpki.Day)}))
	successor, endorsement := succeed(t, old)
	if next, _ := succeed(t, successor); bytes.Equal(next.Leaf().RawSubject, successor.Leaf().RawSubject) {
		t.Error("two successors in one second have one name")
	}
	endorsed, now := clientOf(t, pki.CA{Pair: successor, Endorsements: pki.Bundle{endorsement}}), time.Now()
	if endorsed.ChainsTo(old.Chain, now) || !endorsed.ChainsTo(successor.Chain, now.Add(2*testpki.Day)) {
		t.Error("a client verifies through the endorsement, or not under its own CA")
	}
	server, err := pki.CA{Pair: successor, Now: now, Endorsements: pki.Bundle{endorsement}}.NewServingPair(endorsed.Leaf())
	if err == nil {
		_, err = server.Leaf().Verify(x509.VerifyOptions{Roots: pki.Pool(old.Chain), Intermediates: pki.Pool(server.Chain[1:])})
	}
	if err != nil {
		t.Errorf("a server does not verify under the old CA: %v", err)
	}
	ofOld := clientOf(t, pki.CA{Pair: old, Endorsements: pki.Bundle{endorsement}})
	if clientOf(t, pki.CA{Pair: successor}).ChainsTo(old.Chain, now) || ofOld.ChainsTo(successor.Chain, now) {
		t.Error("a leaf verifies under the other CA")
	}
	if end := (pki.Examined{Chain: endorsed.Chain}).NotAfter(); !end.Equal(endorsed.Leaf().NotAfter) {
		t.Errorf("the leaf is taken to expire with its endorsement, at %v", end)
	}
}

func TestNoCACertificateIsSignedThatCannotWork(t *testing.T) {
	now := time.Now()
	old := pairOf(t, testpki.NewCA(testpki.Spec{}))
	early := pairOf(t, testpki.NewCA(testpki.Spec{NotBefore: now.Add(testpki.Day)}))
	ended := pairOf(t, testpki.NewCA(testpki.Spec{NotAfter: now.Add(-testpki.Day)}))
	successor, _ := succeed(t, old)
	failures := map[string]error{}
	_, failures["an extension that has expired"] = pki.Extend(old, now, now.Add(-time.Minute))
	_, failures["an extension that is not valid yet"] = pki.Extend(early, now, now.Add(testpki.Year))
	_, failures["an extension of a leaf"] = pki.Extend(clientOf(t, pki.CA{Pair: old}), now, now.Add(testpki.Year))
	_, failures["a successor that has expired"] = pki.Successor(old, now, now.Add(-time.Minute))
	_, failures["an endorsement that ends before it starts"] = pki.Endorse(ended, successor.Leaf())
	_, failures["an endorsement by a leaf"] = pki.Endorse(clientOf(t, pki.CA{Pair: old}), successor.Leaf())
	for name, err := range failures {
		if err == nil {
			t.Errorf("%s is signed", name)
		}
	}
}

func TestAStatementIsGoodForOneSignerAndOneSubject(t *testing.T) {
	_, edwards, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range []testpki.Spec{{}, {KeyType: testpki.RSA}, {Key: edwards}} {
		ca, stranger := pairOf(t, testpki.NewCA(spec)), testpki.NewCA(testpki.Spec{}).Cert
		statement := pki.Abandons(pki.KeyHash(stranger))
		signature, err := statement.Sign(ca)
		if err != nil || !statement.SignedBy(ca.Leaf(), signature) {
			t.Fatalf("%v: the signature does not verify: %v", ca.Leaf().PublicKeyAlgorithm, err)
		}
		if statement.SignedBy(stranger, signature) || pki.Abandons("another").SignedBy(ca.Leaf(), signature) || pki.HandsOver(stranger).SignedBy(ca.Leaf(), signature) {
			t.Errorf("%v: the signature verifies for something else", ca.Leaf().PublicKeyAlgorithm)
		}
	}
}

// TestFollow offers random parts of a line of CAs, among forgeries, to a node that holds one of them.
func TestFollow(t *testing.T) {
	first := testpki.NewCA(testpki.Spec{})
	line, endorsements := []*pki.Pair{pairOf(t, first)}, pki.Bundle{nil}
	for i := range 4 {
		successor, endorsement := succeed(t, line[i])
		line, endorsements = append(line, successor), append(endorsements, endorsement)
	}
	stranger := pairOf(t, testpki.NewCA(testpki.Spec{})) // it has the first one's name
	strangersHeir, strangersEndorsement := succeed(t, stranger)
	intermediate := first.Intermediate(testpki.Spec{CommonName: "team"})
	selfSignedIntermediate := intermediate.Redate(time.Now(), time.Now().Add(testpki.Year))
	forged := pki.Bundle{stranger.Leaf(), strangersHeir.Leaf(), intermediate.Cert, selfSignedIntermediate.Cert, endorsements[1]}

	random := rand.New(rand.NewPCG(14, 0))
	for range 100 {
		at := random.IntN(len(line))
		want, offered, shown := pki.Bundle{line[at].Leaf()}, slices.Clone(forged), pki.Bundle{strangersEndorsement, intermediate.Cert}
		unbroken := true
		for i, ca := range line {
			endorsed, isOffered := i > 0 && random.IntN(4) > 0, random.IntN(2) == 0
			if endorsed {
				shown = slices.Insert(shown, random.IntN(len(shown)), endorsements[i])
			}
			if isOffered {
				offered = append(offered, ca.Leaf())
			}
			if unbroken = unbroken && (i <= at || endorsed); i > at && unbroken && isOffered {
				want = append(want, ca.Leaf())
			}
		}
		if got := pki.Follow(line[at].Chain, offered, shown); !got.Equal(want) {
			t.Fatalf("holding CA %d, it follows %d CAs and not %d", at, len(got), len(want))
		}
	}
}
