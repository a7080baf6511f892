package pki

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// Flaw is the reason why a certificate is unusable. The values appear in JSON.
type Flaw string

// The flaws, in the order in which Judge looks for them.
const (
	NoFlaw      Flaw = ""
	Unreadable  Flaw = "unreadable"
	Expired     Flaw = "expired"
	NotYetValid Flaw = "not-yet-valid"
	BadKey      Flaw = "bad-key"
	WrongIssuer Flaw = "wrong-issuer"
)

// Examined is a certificate or CA bundle that was read from a node, with the results of its checks.
type Examined struct {
	// Name is kubeadm's name for the certificate, or our name for one of the kubelet's. It is a metric label, so it
	// must never change.
	Name string
	Path string
	// Chain starts with the certificate itself. It is empty if Err is set.
	Chain []*x509.Certificate
	Err   error
	// KeyErr says why the key cannot be used with the certificate. It is also nil if the key was not checked.
	KeyErr error
	// TrustFile is the file of CAs with which peers verify the certificate, or "" if that is unknown. Issuer is the CA
	// in that file that signed the certificate, or nil.
	TrustFile string
	Issuer    *x509.Certificate
}

// Cert returns the certificate itself, or nil.
func (e Examined) Cert() *x509.Certificate {
	if len(e.Chain) == 0 {
		return nil
	}
	return e.Chain[0]
}

// Missing reports whether the node does not have the file at all.
func (e Examined) Missing() bool { return errors.Is(e.Err, fs.ErrNotExist) }

// NotAfter returns when the certificate stops working, which is when the first certificate in its chain expires.
func (e Examined) NotAfter() time.Time {
	if cert := e.Cert(); cert.IsCA {
		return cert.NotAfter // the other CAs in a bundle are not its chain
	}
	// Endorsements are ignored, because only clients without the current CA need them.
	return (&Pair{Chain: append(e.Chain[:1:1], slices.DeleteFunc(slices.Clone(e.Chain[1:]), IsEndorsement)...)}).NotAfter()
}

// Members splits a bundle of CAs. The first keeps the name, and the others are numbered, as in "ca/2".
func (e Examined) Members() []Examined {
	if e.Err != nil {
		return []Examined{e}
	}
	var members []Examined
	for i, ca := range e.Chain {
		members = append(members, Examined{Name: e.Name, Path: e.Path, Chain: []*x509.Certificate{ca}})
		if i > 0 {
			members[i].Name += fmt.Sprint("/", i+1)
		}
	}
	return members
}

// Copy returns the CAs that a kubeconfig embeds, as a bundle named after it.
func Copy(name, path string, cas []*x509.Certificate) Examined {
	return Examined{Name: name + "/ca", Path: path, Chain: cas}
}

// Explain describes a flaw in a sentence that starts with the file's path. It returns "" for Expired and NoFlaw.
func (e Examined) Explain(flaw Flaw) string {
	switch flaw {
	case Unreadable:
		return e.Err.Error()
	case NotYetValid:
		return fmt.Sprintf("%s is not valid before %s", e.Path, Moment(e.Cert().NotBefore))
	case BadKey:
		return fmt.Sprintf("%s has no usable key: %v", e.Path, e.KeyErr)
	case WrongIssuer:
		return fmt.Sprintf("%s was issued by %q, which is not in %s", e.Path, e.Cert().Issuer.CommonName, e.TrustFile)
	default:
		return ""
	}
}

// Moment formats a time for people.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Judge returns the certificate's first flaw. It returns NoFlaw if the file is missing or if only this process cannot
// read it, because nothing is known about the certificate then.
func (e Examined) Judge(now time.Time) Flaw {
	cert := e.Cert()
	switch {
	case cert == nil && isDamage(e.Err) && !e.Missing():
		return Unreadable
	case cert == nil:
		return NoFlaw
	case now.After(e.NotAfter()):
		return Expired
	case now.Add(Backdate).Before(cert.NotBefore):
		return NotYetValid
	case isDamage(e.KeyErr):
		return BadKey
	case e.TrustFile != "" && e.Issuer == nil:
		return WrongIssuer
	}
	return NoFlaw
}

// Unchecked returns the reason why the certificate or its key could not be checked, or nil.
func (e Examined) Unchecked() error {
	for _, err := range []error{e.Err, e.KeyErr} {
		if err != nil && !isDamage(err) {
			return err
		}
	}
	return nil
}

// ErrKeyMismatch means that a key is valid but does not match the certificate. A new certificate can be signed for it.
var ErrKeyMismatch = errors.New("it is the key of another certificate")

// ErrElsewhere means that a kubeconfig gets its credential from a source that we do not read, such as a plugin.
var ErrElsewhere = errors.New("it contains no client certificate")

// ErrOutOfView means that a file is in a part of the node's file system that this process cannot see, as in a pod.
var ErrOutOfView = errors.New("its directory is not mounted under this root")

// isDamage reports whether err shows a problem with the file itself, and not only a limit of this process.
func isDamage(err error) bool {
	harmless := []error{fs.ErrPermission, ErrUnknownKeyType, ErrElsewhere, ErrOutOfView}
	return err != nil && !slices.ContainsFunc(harmless, func(cause error) bool { return errors.Is(err, cause) })
}

// Examine reads a certificate, and checks it against its key unless keyPath is "".
func Examine(root FileReader, name, path, keyPath string) Examined {
	e := Examined{Name: name, Path: path}
	var certPEM, keyPEM []byte
	if certPEM, e.Err = root.ReadFile(path); e.Err != nil {
		return e
	}
	if e.Chain, e.Err = certutil.ParseCertsPEM(certPEM); e.Err != nil {
		e.Chain, e.Err = nil, fmt.Errorf("%s contains no complete PEM certificate", path)
		return e
	}
	if keyPath == "" {
		return e
	}
	if keyPEM, e.KeyErr = root.ReadFile(keyPath); e.KeyErr == nil {
		if _, err := Parse(certPEM, keyPEM); err != nil {
			if _, keyErr := NewRequest(pkix.Name{}, keyPEM); keyErr == nil && !errors.Is(err, ErrUnknownKeyType) {
				err = ErrKeyMismatch
			}
			e.KeyErr = fmt.Errorf("%s cannot be used with this certificate: %w", keyPath, err)
		}
	}
	return e
}

// CheckAgainst records which CA in a bundle signed the certificate. It records nothing if the bundle could not be read,
// or if this program does not know the signature algorithm.
func (e *Examined) CheckAgainst(bundle Examined) {
	if e.Cert() != nil && bundle.Cert() != nil && e.Cert().SignatureAlgorithm != x509.UnknownSignatureAlgorithm {
		e.TrustFile, e.Issuer = bundle.Path, IssuerOf(e.Chain, bundle.Chain)
	}
}

// IssuerOf returns the CA that signed the chain, or nil. It ignores validity dates. If several CAs have the same key,
// it returns the one that expires last.
func IssuerOf(chain, cas []*x509.Certificate) (issuer *x509.Certificate) {
	for i, cert := range chain {
		if i > 0 && !signs(cert, chain[i-1]) {
			break
		}
		for _, ca := range cas {
			if (issuer == nil || ca.NotAfter.After(issuer.NotAfter)) && signs(ca, cert) {
				issuer = ca
			}
		}
	}
	return issuer
}

func signs(ca, cert *x509.Certificate) bool {
	return bytes.Equal(cert.RawIssuer, ca.RawSubject) && cert.CheckSignatureFrom(ca) == nil
}

// Refresh replaces each CA with a copy from good that expires later, and reports whether it replaced any. A copy has
// the same name and key and is signed with that key, so the result trusts no new key.
func Refresh(cas, good []*x509.Certificate) (refreshed []*x509.Certificate, changed bool) {
	refreshed = slices.Clone(cas)
	for i := range refreshed {
		for _, candidate := range good {
			old := refreshed[i]
			if candidate.NotAfter.After(old.NotAfter) && SameCA(candidate, old) && signs(old, candidate) {
				refreshed[i], changed = candidate, true
			}
		}
	}
	return refreshed, changed
}

// LastToExpire returns the certificate that expires last, or nil if there is none.
func LastToExpire(certs []*x509.Certificate) *x509.Certificate {
	if len(certs) == 0 {
		return nil
	}
	return slices.MaxFunc(certs, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

// NamesIn returns the DNS names and IP addresses that a certificate lists.
func NamesIn(cert *x509.Certificate) []string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// SameIssuer reports whether two certificates have the same issuer name and issuer key ID.
func SameIssuer(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawIssuer, b.RawIssuer) && bytes.Equal(a.AuthorityKeyId, b.AuthorityKeyId)
}

// MadeByKubelet reports whether a serving certificate is self-signed, or is signed by the temporary CA that a kubelet
// generates, which has a name like "w1-ca@1766649600".
func MadeByKubelet(cert *x509.Certificate) bool {
	host, _, made := strings.Cut(cert.Subject.CommonName, "@")
	return made && strings.HasPrefix(cert.Issuer.CommonName, host+"-ca@") || isRoot(cert)
}
