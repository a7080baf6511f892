package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pkiutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pubkeypin"
)

// endorsementMark distinguishes an endorsement (see Endorse) from any other intermediate CA that the same key has
// signed. The dates of an endorsement are ignored, and without the mark that would make an expired intermediate CA
// trusted again.
var endorsementMark = url.URL{Scheme: "urn", Opaque: "kubeadm-finalize:endorsement"}

// Bundle is a list of certificates. In JSON it is encoded as PEM.
type Bundle []*x509.Certificate

// MarshalText implements encoding.TextMarshaler.
func (b Bundle) MarshalText() ([]byte, error) { return EncodeChain(b), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bundle) UnmarshalText(text []byte) (err error) {
	*b = nil
	if len(text) > 0 {
		*b, err = certutil.ParseCertsPEM(text)
	}
	return err
}

// Equal reports whether both hold the same certificates in the same order.
func (b Bundle) Equal(other Bundle) bool {
	return slices.EqualFunc(b, other, (*x509.Certificate).Equal)
}

// HasKeyOf reports whether one of the certificates has the same name and key as ca.
func (b Bundle) HasKeyOf(ca *x509.Certificate) bool {
	return slices.ContainsFunc(b, func(held *x509.Certificate) bool { return SameCA(held, ca) })
}

// HasKey reports whether one of the certificates has one of these key hashes.
func (b Bundle) HasKey(keys ...string) bool {
	return slices.ContainsFunc(b, func(ca *x509.Certificate) bool { return slices.Contains(keys, KeyHash(ca)) })
}

// EndorsementsOf returns the unexpired endorsements for a CA's key. It does not check their signatures.
func (b Bundle) EndorsementsOf(ca *x509.Certificate, now time.Time) Bundle {
	return slices.DeleteFunc(slices.Clone(b), func(cert *x509.Certificate) bool {
		return !IsEndorsement(cert) || !SameCA(cert, ca) || now.After(cert.NotAfter)
	})
}

// Without returns the certificates that have none of these key hashes.
func (b Bundle) Without(keys ...string) Bundle {
	return slices.DeleteFunc(slices.Clone(b), func(ca *x509.Certificate) bool { return slices.Contains(keys, KeyHash(ca)) })
}

// KeyHash identifies a CA's key, as "kubeadm join --discovery-token-ca-cert-hash" does. Extending a CA does not change
// it.
func KeyHash(ca *x509.Certificate) string { return pubkeypin.Hash(ca) }

// SameCA reports whether two certificates have the same subject and key. It ignores their dates and issuers.
func SameCA(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubject, b.RawSubject) && bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}

// SelfSigned reports whether the certificate is a root CA, with a valid signature.
func SelfSigned(ca *x509.Certificate) bool { return ca.IsCA && signs(ca, ca) }

// Extend returns a copy of a root CA's certificate with a new expiry. Both copies verify the same certificates.
func Extend(ca *Pair, now, notAfter time.Time) (*x509.Certificate, error) {
	old := ca.Leaf()
	template := &x509.Certificate{
		RawSubject: old.RawSubject, NotBefore: old.NotBefore, NotAfter: notAfter, ExtraExtensions: old.Extensions,
		// A certificate that OpenSSL has signed may name its CA by serial number, and OpenSSL then accepts no other.
		SerialNumber: old.SerialNumber,
	}
	extended, err := createRoot(template, ca.Key(), now)
	if err == nil && !SameCA(extended, old) {
		return nil, fmt.Errorf("the extended certificate of %q would have a different name or key", old.Subject.CommonName)
	}
	return extended, err
}

// Successor returns a new root CA with the same key type as old. Nothing trusts it until Endorse is called for it.
func Successor(old *Pair, now, notAfter time.Time) (*Pair, error) {
	key, err := pkiutil.NewPrivateKey(AlgorithmOf(old.Leaf()))
	if err != nil {
		return nil, err
	}
	// The new CA needs a different name, because OpenSSL rejects a chain in which two CAs with different keys have the
	// same name.
	name := firstName(old.Leaf().Subject.CommonName)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("%s@%d", name, max(now.Unix(), old.NotBefore().Add(Backdate).Unix()+1))},
		NotBefore: now.Add(-Backdate), NotAfter: notAfter,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	root, err := createRoot(template, key, now)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return Parse(EncodeChain(Bundle{root}), keyPEM)
}

// firstName returns the name that a CA had before its first rotation.
func firstName(commonName string) string {
	name, _, _ := strings.Cut(commonName, "@")
	return name
}

// OfSameLineage reports whether rotations lead from one of these common names to the other. It is for a CA whose
// certificate is no longer at hand, and must not be used to grant trust.
func OfSameLineage(a, b string) bool { return firstName(a) == firstName(b) }

var successorName = regexp.MustCompile(`@\d+$`)

// IsSuccessor reports whether the CA has a name that Successor gives.
func IsSuccessor(ca *x509.Certificate) bool { return successorName.MatchString(ca.Subject.CommonName) }

// Succeeds reports whether rotations have led from earlier to later. It goes by names and dates, so it must not be used
// to grant trust.
func Succeeds(later, earlier *x509.Certificate) bool {
	return IsSuccessor(later) && OfSameLineage(later.Subject.CommonName, earlier.Subject.CommonName) &&
		(!IsSuccessor(earlier) || later.NotBefore.After(earlier.NotBefore))
}

// Endorse returns an endorsement: a cross-signed certificate for the successor's key, signed by the old CA. With it, a
// client that trusts only the old CA can verify the successor's servers, and a worker can adopt the successor. It
// expires with the old CA, even if that date has passed, because a worker that was off ignores its dates.
//
// An endorsement is public and cannot be revoked. So no client certificate and no further CA can be verified through it.
func Endorse(old *Pair, successor *x509.Certificate) (*x509.Certificate, error) {
	endorsement, err := create(&x509.Certificate{
		RawSubject: successor.RawSubject, SubjectKeyId: successor.SubjectKeyId, URIs: []*url.URL{&endorsementMark},
		NotBefore: successor.NotBefore, NotAfter: old.NotAfter(),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: successor.KeyUsage,
		MaxPathLenZero: true, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, old.Leaf(), successor.PublicKey, old.Key())
	if err == nil && !Endorses(endorsement, old.Leaf(), successor) {
		return nil, fmt.Errorf("a certificate cross-signed by %q would not verify", old.Leaf().Subject.CommonName)
	}
	return endorsement, err
}

// createRoot creates a self-signed CA certificate, and returns an error unless it is valid now.
func createRoot(template *x509.Certificate, key crypto.Signer, now time.Time) (*x509.Certificate, error) {
	root, err := create(template, template, key.Public(), key)
	switch {
	case err != nil:
		return nil, err
	case !SelfSigned(root):
		return nil, fmt.Errorf("the new certificate of %q would not verify as a CA", root.Subject.CommonName)
	case now.Before(root.NotBefore) || !now.Before(root.NotAfter):
		return nil, fmt.Errorf("the new certificate of %q would be valid from %s to %s, and it is now %s",
			root.Subject.CommonName, Moment(root.NotBefore), Moment(root.NotAfter), Moment(now))
	}
	return root, nil
}

func create(template, parent *x509.Certificate, subject crypto.PublicKey, signer crypto.Signer) (*x509.Certificate, error) {
	if !template.NotAfter.After(template.NotBefore) {
		return nil, fmt.Errorf("the new CA certificate would expire on %s, before it starts on %s", Moment(template.NotAfter), Moment(template.NotBefore))
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, subject, signer)
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the CA key: %w", err)
	}
	return x509.ParseCertificate(der)
}

// IsEndorsement reports whether the certificate is marked as an endorsement. It does not check the signature.
func IsEndorsement(cert *x509.Certificate) bool {
	return cert.IsCA && len(cert.URIs) == 1 && cert.URIs[0].String() == endorsementMark.String()
}

// Endorses reports whether the endorsement is signed by old, and names successor.
func Endorses(endorsement, old, successor *x509.Certificate) bool {
	return IsEndorsement(endorsement) && SameCA(endorsement, successor) && signs(old, endorsement)
}

// Follow returns the CAs that a node should trust, given the CAs that it holds and those that the cluster offers. First
// come the held CAs, each replaced by an offered copy that expires later. Then come the offered CAs that a held key has
// endorsed, directly or through other endorsements. Only held has to come from a trusted source. The dates of
// endorsements are ignored, because a node may have been off for years.
func Follow(held, offered, endorsements Bundle) Bundle {
	var followed Bundle
	followed, _ = Refresh(held, offered)
	trusted := slices.Clone(held)
	for i := 0; i < len(trusted); i++ {
		for _, endorsement := range endorsements {
			if IsEndorsement(endorsement) && !trusted.HasKeyOf(endorsement) && signs(trusted[i], endorsement) {
				trusted = append(trusted, endorsement)
			}
		}
	}
	for _, ca := range offered {
		if !followed.HasKeyOf(ca) && trusted.HasKeyOf(ca) && SelfSigned(ca) {
			followed = append(followed, ca)
		}
	}
	return followed
}

// Statement is a message about another CA that a CA's key can sign. Unlike an endorsement it is not a certificate, so
// it cannot make a TLS peer or a worker trust any key.
type Statement string

// The prefixes distinguish the kinds of statement. No certificate or TLS handshake begins with one. They are signed, so
// they must never change.
const (
	handsOverPrefix = "kubeadm-finalize: this cluster's hand-over file holds the CA\n"
	abandonsPrefix  = "kubeadm-finalize: never adopt the CA key\n"
)

// HandsOver states that the --out file with this new CA was created on a control-plane node of the signer's cluster.
func HandsOver(successor *x509.Certificate) Statement {
	return Statement(handsOverPrefix + string(successor.Raw))
}

// Abandons states that the key with this hash will never be a CA of the signer's cluster, even if it has been endorsed.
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

// SignedBy reports whether signature is the CA's signature of this statement.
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
