package diagnosis

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	// The kubelet rotates at a random point between these shares of the lifetime.
	rotationFrom, rotationBy = 0.7, 0.9
	// A rotation that began at the last moment is given this long to finish.
	rotationGrace = time.Minute

	coolDown = time.Hour
	// A signer whose certificates were too short is asked again after this long.
	signerMemory = 24 * time.Hour
)

// RenewalWindow returns when the pair should be replaced: by the kubelet at some point in the
// window if rotation is on, else by us once it opens.
func (f *Facts) RenewalWindow(pair *pki.Pair) (from, by time.Time) {
	if f.Kubelet.Rotation {
		// The kubelet's own rule, which takes the dates as they are.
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

// life is shorter than the dates for a kubelet.conf that kubeadm has made, which starts when the CA does.
func (f *Facts) life(pair *pki.Pair) pki.Life {
	if f.startsWithCA(pair) {
		return pair.Life().Within(f.ControlPlane.Period)
	}
	return pair.Life()
}

func (f *Facts) startsWithCA(pair *pki.Pair) bool {
	return slices.ContainsFunc(f.Node.Roots, func(ca *x509.Certificate) bool { return ca.NotBefore.Equal(pair.Leaf().NotBefore) })
}

// Due reports whether it is for us to replace the pair: with rotation on, only once the kubelet has failed to.
func (f *Facts) Due(pair *pki.Pair) bool {
	from, by := f.RenewalWindow(pair)
	if f.Kubelet.Rotation {
		from = by.Add(min(rotationGrace, pair.NotAfter().Sub(by)/2))
		if f.startsWithCA(pair) && f.ServerNow().Before(f.life(pair).DueAt(pki.Margin{})) {
			return false // the kubelet takes it for old, and will replace it soon, but nothing is late
		}
	}
	return f.ServerNow().After(from)
}

// Urgent reports whether waiting could let the kubelet's certificate expire, or it has none that works.
func (f *Facts) Urgent() bool {
	now, own, presented := f.ServerNow(), f.Node.Kubeconfig.Credential.Pair, f.Best()
	if start := f.NextStart().Credential; start != nil {
		presented = start
	}
	return presented == nil || !f.Usability(presented.Pair).MayWork() || presented.Pair.Life().Urgent(now) ||
		f.Usability(own).MayWork() && own.Life().Urgent(now)
}

// Hold returns why the pair should not be renewed now even if it is due, or "".
func (f *Facts) Hold(pair *pki.Pair) string {
	issued := f.Ledger.Issued
	age := f.ServerNow().Sub(issued.At)
	switch {
	case f.endsWithCA(pair):
		return "it expires with the cluster's CA, so a new one would last no longer"
	case age < -time.Minute: // recorded under a clock that has since been corrected
		return ""
	case f.issuedByUs(pair) && age < min(coolDown, issued.Span()/2):
		return fmt.Sprintf("it was issued only %s ago", span(age))
	case !f.issuedByUs(pair) && age < signerMemory && !f.ServerNow().Add(issued.Span()).After(pair.NotAfter()):
		return fmt.Sprintf("the last one issued was good for only %s, so a new one would last no longer", span(issued.Span()))
	}
	return ""
}

func (f *Facts) issuedByUs(pair *pki.Pair) bool {
	return f.Ledger.Issued.Fingerprint == pair.Fingerprint()
}

// caEnd returns when the last of the cluster's CAs ends, or zero if none is known.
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

// LocalCA returns the CA on this node if its key is there, it is in date, and it is the cluster's.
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

// NextLifetime is how long a certificate signed here should last: as long as the one it replaces.
// Zero means that there is none to go by.
func (f *Facts) NextLifetime() time.Duration {
	replaced := f.Node.Credentials()
	if start := f.NextStart().Credential; start != nil {
		replaced = slices.Insert(replaced, 0, start)
	}
	for _, old := range replaced {
		switch {
		case old.Pair.NodeName() != f.Name:
		case f.issuedByUs(old.Pair) && f.Ledger.Issued.Span() < pki.ShortLifetime:
			return f.Ledger.Issued.Span() // or it would grow by its backdating at each renewal
		default:
			return old.Pair.Lifetime()
		}
	}
	return 0
}
