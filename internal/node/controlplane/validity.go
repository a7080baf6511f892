package controlplane

import (
	"cmp"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	// lastDays is how long before expiry a renewal stops waiting for the other nodes.
	lastDays = 7 * 24 * time.Hour
	// A certificate that is valid for less than shortestValidity, or that expires before it starts, was signed by
	// mistake. Its dates are not used to choose the lifetime of its replacement.
	shortestValidity = time.Minute
)

// inferValidity determines the period for which each certificate was issued. The dates alone do not show it, because
// kubeadm gives a kubeconfig's certificate the CA's start date, and older releases do so for every certificate. The
// cluster uses one period for all, so a kubeconfig is limited to the longest period of the other certificates.
func (i *Inventory) inferValidity() {
	for _, inKubeconfig := range []bool{false, true} {
		period := cmp.Or(i.Period, constants.CertificateValidityPeriod)
		for at := range i.Leaves {
			leaf := &i.Leaves[at]
			if leaf.Cert() == nil || leaf.inKubeconfig() != inKubeconfig {
				continue
			}
			leaf.Validity = leaf.span()
			if inKubeconfig {
				leaf.Validity = min(leaf.Validity, period)
			} else if leaf.Validity >= shortestValidity {
				i.Period = max(i.Period, leaf.Validity)
			}
		}
	}
	for at := range i.Leaves {
		if leaf := &i.Leaves[at]; leaf.Cert() != nil && leaf.Validity < shortestValidity {
			leaf.Validity = cmp.Or(i.Period, constants.CertificateValidityPeriod)
		}
	}
}

// span returns the time between the certificate's dates, without the backdating that its issuer added.
func (c Certificate) span() time.Duration {
	cert := c.Cert()
	span := cert.NotAfter.Sub(cert.NotBefore)
	if span > constants.CertificateBackdate {
		span -= constants.CertificateBackdate
	}
	if c.Issuer == nil || !cert.NotBefore.Equal(c.Issuer.NotBefore) {
		return span
	}
	// The certificate has the CA's start date. Either it is as old as the CA, or an older kubeadm issued it later for
	// one year. The file's modification time tells which. A copied file can have any time, so that time never reduces
	// the period below a year.
	return min(span, max(cert.NotAfter.Sub(c.WrittenAt).Round(time.Hour), constants.CertificateValidityPeriod))
}

// Configure applies the cluster's certificateValidityPeriod, which overrides the period inferred from the files.
func (i *Inventory) Configure(period time.Duration) {
	i.Period = period
	for at := range i.Leaves {
		leaf := &i.Leaves[at]
		leaf.Validity, leaf.configured = min(leaf.Validity, period), period
	}
}

// nextValidity returns the lifetime of the certificate's replacement.
func (c Certificate) nextValidity() time.Duration { return cmp.Or(c.configured, c.Validity) }

// Life returns the period during which the certificate is in use.
func (c Certificate) Life() pki.Life { return pki.LifeOf(c.Cert()).Within(c.Validity) }

// Expired reports whether the certificate exists and has expired.
func (c Certificate) Expired(now time.Time) bool {
	return c.Cert() != nil && now.After(c.NotAfter())
}

// Broken reports whether the certificate has expired, or cannot work for another reason.
func (c Certificate) Broken(now time.Time) bool { return c.Judge(now) != pki.NoFlaw }

// Due reports whether the certificate exists and is due for renewal. renewBefore may be zero.
func (c Certificate) Due(now time.Time, renewBefore time.Duration) bool {
	// A margin of nearly the whole lifetime is ignored, because every run would then renew again.
	next := max(c.nextValidity()-2*pki.Backdate, time.Second)
	return c.Cert() != nil && now.After(c.Life().DueAt(pki.Margin{Before: renewBefore, NextSpan: next}))
}

// InLastDays reports whether a certificate is too close to expiry to wait for other nodes. That is the last seven days
// or the last 10% of its lifetime, whichever is shorter.
func InLastDays(life pki.Life, now time.Time) bool { return !now.Before(StartOfLastDays(life)) }

// StartOfLastDays returns the time from which InLastDays is true.
func StartOfLastDays(life pki.Life) time.Time {
	return life.End.Add(-min(lastDays, life.End.Sub(life.UrgentAt())))
}
