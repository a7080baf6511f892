package pki

import (
	"crypto/x509"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// The shares of its life after which a certificate is due, and after which nothing may hold its renewal back.
const dueShare, urgentShare = 0.7, 0.9

// Life is the time in which a certificate is used. It holds the one rule for when any is due.
type Life struct{ Start, End time.Time }

// LifeOf returns the life of a certificate. It counts as a year at most, because kubeadm dates the
// certificates in kubeconfigs from the start of the CA.
func LifeOf(cert *x509.Certificate) Life {
	return Life{cert.NotBefore, cert.NotAfter}.Within(constants.CertificateValidityPeriod)
}

// Life is LifeOf for a pair, which ends with the first certificate of its chain to expire.
func (p *Pair) Life() Life {
	return Life{p.NotBefore(), p.NotAfter()}.Within(constants.CertificateValidityPeriod)
}

// Within returns the life, begun no longer than period before its end. A period of zero is no limit.
func (l Life) Within(period time.Duration) Life {
	if period > 0 && l.Span() > period {
		l.Start = l.End.Add(-period)
	}
	return l
}

// Span is the length of the life.
func (l Life) Span() time.Duration { return l.End.Sub(l.Start) }

// At returns when the given share of the life has passed.
func (l Life) At(share float64) time.Time {
	return l.Start.Add(time.Duration(float64(l.Span()) * share))
}

// Margin is an operator's wish to renew at another time than at 70% of the life. The zero value is no wish.
type Margin struct {
	// Before is how long before expiry.
	Before time.Duration
	// NextSpan is how long a new certificate would last, or zero if that is not known. A margin that
	// is not shorter is ignored, since every run would then renew again.
	NextSpan time.Duration
}

// DueAt returns when the certificate should be renewed.
func (l Life) DueAt(margin Margin) time.Time {
	if margin.Before > 0 && (margin.NextSpan == 0 || margin.Before < margin.NextSpan) {
		return l.End.Add(-margin.Before)
	}
	return l.At(dueShare)
}

// Urgent reports whether a tenth of the life or less is left.
func (l Life) Urgent(now time.Time) bool { return !now.Before(l.UrgentAt()) }

// UrgentAt returns when the last tenth of the life begins.
func (l Life) UrgentAt() time.Time { return l.At(urgentShare) }

// Earliest returns the first of the times that are known, or zero if none is.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}
