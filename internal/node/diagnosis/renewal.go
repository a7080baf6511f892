package diagnosis

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	// The kubelet rotates its certificate at a random point between these fractions of the lifetime.
	rotationFrom, rotationBy = 0.7, 0.9
	// A rotation that began at the last moment is given this long to finish.
	rotationGrace = time.Minute

	// A certificate that this tool obtained is not renewed again within coolDown, or within half of its lifetime if
	// that is shorter.
	coolDown = time.Hour
	// If the signer issued a certificate that was too short-lived to be useful, it is asked again only after
	// signerMemory.
	signerMemory = 24 * time.Hour
)

// RenewalWindow returns the period in which the certificate should be replaced. With rotation on, the kubelet replaces
// it at some point in that period. With rotation off, this tool replaces it as soon as the period begins.
func (f *Facts) RenewalWindow(pair *pki.Pair) (from, by time.Time) {
	if f.Kubelet.Rotation {
		// This is the kubelet's own rule, which uses the certificate's dates without any adjustment.
		dates := pki.Life{Start: pair.NotBefore(), End: pair.NotAfter()}
		return dates.At(rotationFrom), dates.At(rotationBy)
	}
	life, margin := f.life(pair), pki.Margin{Before: f.RenewBefore}
	if f.issuedByUs(pair) {
		// Measure age from the time of issue. NotBefore is backdated, so it would overstate the age.
		life.Start, margin.NextSpan = f.Ledger.Issued.At, f.Ledger.Issued.Span()
	}
	return life.DueAt(margin), life.End
}

// life returns the certificate's effective lifetime. kubeadm backdates the certificate in kubelet.conf to the start of
// the CA, so its dates alone would overstate the lifetime.
func (f *Facts) life(pair *pki.Pair) pki.Life {
	if f.startsWithCA(pair) {
		return pair.Life().Within(f.ControlPlane.Period)
	}
	return pair.Life()
}

func (f *Facts) startsWithCA(pair *pki.Pair) bool {
	return slices.ContainsFunc(f.Node.Roots, func(ca *x509.Certificate) bool { return ca.NotBefore.Equal(pair.Leaf().NotBefore) })
}

// Due reports whether this tool should renew the certificate now. With rotation on, that is only after the kubelet has
// failed to rotate it in time.
func (f *Facts) Due(pair *pki.Pair) bool {
	from, by := f.RenewalWindow(pair)
	if f.Kubelet.Rotation {
		from = by.Add(min(rotationGrace, pair.NotAfter().Sub(by)/2))
		if f.startsWithCA(pair) && f.ServerNow().Before(f.life(pair).DueAt(pki.Margin{})) {
			return false // only backdating makes it look old, and the kubelet will replace it soon
		}
	}
	return f.ServerNow().After(from)
}

// Urgent reports whether the certificate that the kubelet would present at its next start is missing, cannot work, or
// is in the last 10% of its lifetime. If the kubelet would exit or bootstrap, Best is checked instead. Urgent is also
// true if the kubeconfig's certificate may work, but is in the last 10% of its lifetime.
func (f *Facts) Urgent() bool {
	now, own, presented := f.ServerNow(), f.Node.Kubeconfig.Credential.Pair, f.Best()
	if start := f.NextStart().Credential; start != nil {
		presented = start
	}
	return presented == nil || !f.Usability(presented.Pair).MayWork() || presented.Pair.Life().Urgent(now) ||
		f.Usability(own).MayWork() && own.Life().Urgent(now)
}

// Hold returns the reason not to renew the certificate now even if it is due for renewal, or "".
func (f *Facts) Hold(pair *pki.Pair) string {
	issued := f.Ledger.Issued
	age := f.ServerNow().Sub(issued.At)
	switch {
	case f.endsWithCA(pair):
		return "it expires with the cluster's CA, so a new certificate would not expire any later"
	case age < -time.Minute: // the time of issue is in the future, so the clock has been corrected since
		return ""
	case f.issuedByUs(pair) && age < min(coolDown, issued.Span()/2):
		return fmt.Sprintf("it was issued only %s ago", span(age))
	case !f.issuedByUs(pair) && age < signerMemory && !f.ServerNow().Add(issued.Span()).After(pair.NotAfter()):
		return fmt.Sprintf("the last certificate that was issued was valid for only %s, so a new certificate would not expire any later", span(issued.Span()))
	}
	return ""
}

func (f *Facts) issuedByUs(pair *pki.Pair) bool {
	return f.Ledger.Issued.Fingerprint == pair.Fingerprint()
}

// caEnd returns when the last of the cluster's CAs expires, or zero if no CA is known.
func (f *Facts) caEnd() time.Time {
	if ca := pki.LastToExpire(f.Node.Roots); ca != nil {
		return ca.NotAfter
	}
	return time.Time{}
}

func (f *Facts) endsWithCA(pair *pki.Pair) bool {
	end := f.caEnd()
	return !end.IsZero() && !pair.NotAfter().Before(end)
}

// LocalCA returns the CA on this node if it has its key, has not expired, and belongs to the cluster. Otherwise it
// returns nil.
func (f *Facts) LocalCA() *pki.Pair {
	ca := f.Node.CA
	if ca == nil || ca.ExpiredAt(f.ServerNow()) {
		return nil
	}
	for _, root := range f.Node.Roots {
		if slices.ContainsFunc(ca.Chain, func(cert *x509.Certificate) bool { return cert.Equal(root) || cert.CheckSignatureFrom(root) == nil }) {
			return ca
		}
	}
	return nil
}

// NextLifetime returns the lifetime for a certificate that is signed on this node, which is the lifetime of the
// certificate that it replaces. It returns zero if there is no such certificate.
func (f *Facts) NextLifetime() time.Duration {
	replaced := f.Node.Credentials()
	if start := f.NextStart().Credential; start != nil {
		replaced = slices.Insert(replaced, 0, start)
	}
	for _, old := range replaced {
		switch {
		case old.Pair.NodeName() != f.Name:
		case f.issuedByUs(old.Pair) && f.Ledger.Issued.Span() < pki.ShortLifetime:
			return f.Ledger.Issued.Span() // otherwise backdating would add to the lifetime at each renewal
		default:
			return old.Pair.Lifetime()
		}
	}
	return 0
}
