package pki

import (
	"crypto/x509"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// A certificate is due for renewal after dueShare of its lifetime. After urgentShare, its renewal may no longer be
// postponed.
const dueShare, urgentShare = 0.7, 0.9

// Life is the period during which a certificate is in use. Its methods decide when any certificate is due for renewal.
type Life struct{ Start, End time.Time }

// LifeOf returns a certificate's Life. It is limited to the last year, because kubeadm gives the certificates in
// kubeconfigs the CA's start date.
func LifeOf(cert *x509.Certificate) Life {
	return Life{cert.NotBefore, cert.NotAfter}.Within(constants.CertificateValidityPeriod)
}

// Life is like LifeOf, but ends when the first certificate in the chain expires.
func (p *Pair) Life() Life {
	return Life{p.NotBefore(), p.NotAfter()}.Within(constants.CertificateValidityPeriod)
}

// Within shortens the Life to at most period, by moving its start. A period of zero means no limit.
func (l Life) Within(period time.Duration) Life {
	if period > 0 && l.Span() > period {
		l.Start = l.End.Add(-period)
	}
	return l
}

// Span returns the length of the lifetime.
func (l Life) Span() time.Duration { return l.End.Sub(l.Start) }

// At returns the time at which the given fraction of the lifetime has passed.
func (l Life) At(share float64) time.Time {
	return l.Start.Add(time.Duration(float64(l.Span()) * share))
}

// Margin overrides the default of renewing at 70% of the lifetime. The zero value keeps the default.
type Margin struct {
	// Before is how long before expiry the certificate should be renewed.
	Before time.Duration
	// NextSpan is the lifetime that a new certificate would have, or zero if that is unknown. Before is ignored unless
	// it is shorter than NextSpan, because every run would otherwise renew again.
	NextSpan time.Duration
}

// DueAt returns when the certificate should be renewed.
func (l Life) DueAt(margin Margin) time.Time {
	if margin.Before > 0 && (margin.NextSpan == 0 || margin.Before < margin.NextSpan) {
		return l.End.Add(-margin.Before)
	}
	return l.At(dueShare)
}

// Urgent reports whether the certificate is in the last 10% of its lifetime, or has expired.
func (l Life) Urgent(now time.Time) bool { return !now.Before(l.UrgentAt()) }

// UrgentAt returns when the last 10% of the lifetime begins.
func (l Life) UrgentAt() time.Time { return l.At(urgentShare) }

// Earliest returns the earliest time that is not zero, or zero if there is none.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}
