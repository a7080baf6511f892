package controlplane

import (
	"cmp"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	// lastDays is when a renewal stops waiting for the other nodes.
	lastDays = 7 * 24 * time.Hour
	// A certificate that is valid for less than shortestValidity, or that ends before it starts, was
	// signed by mistake. Its dates say nothing about how long its successor should last.
	shortestValidity = time.Minute
)

// inferValidity works out for how long each leaf was issued. Its dates alone do not tell: kubeadm
// starts a kubeconfig's certificate when the CA starts, and older releases start every leaf then.
// The cluster has one period for all, so a kubeconfig goes by the longest that the other leaves show.
func (i *Inventory) inferValidity() {
	for _, inKubeconfig := range []bool{false, true} {
		period := cmp.Or(i.Period, constants.CertificateValidityPeriod)
		for at := range i.Leaves {
			leaf := &i.Leaves[at]
			if leaf.Cert() == nil || leaf.inKubeconfig() != inKubeconfig {
				continue
			}
			if leaf.Validity = leaf.span(); inKubeconfig {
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

// span is the time between the leaf's dates, less what its issuer has put in front.
func (c Certificate) span() time.Duration {
	cert := c.Cert()
	span := cert.NotAfter.Sub(cert.NotBefore)
	if span > constants.CertificateBackdate {
		span -= constants.CertificateBackdate
	}
	if c.Issuer == nil || !cert.NotBefore.Equal(c.Issuer.NotBefore) {
		return span
	}
	// It is as old as the CA, or from a kubeadm that issued for a year. The time of the file tells
	// which. That of a copy may be any, so it never makes the period shorter than a year.
	return min(span, max(cert.NotAfter.Sub(c.WrittenAt).Round(time.Hour), constants.CertificateValidityPeriod))
}

// Configure applies the cluster's certificateValidityPeriod, which wins over what the files show.
func (i *Inventory) Configure(period time.Duration) {
	i.Period = period
	for at := range i.Leaves {
		leaf := &i.Leaves[at]
		leaf.Validity, leaf.configured = min(leaf.Validity, period), period
	}
}

// nextValidity is how long the leaf's successor lasts.
func (c Certificate) nextValidity() time.Duration { return cmp.Or(c.configured, c.Validity) }

// Life returns the time in which a leaf is used.
func (c Certificate) Life() pki.Life { return pki.LifeOf(c.Cert()).Within(c.Validity) }

// Expired reports whether the certificate is there and has ended.
func (c Certificate) Expired(now time.Time) bool {
	return c.Cert() != nil && now.After(c.NotAfter())
}

// Broken reports whether the certificate has expired, or cannot work for another reason.
func (c Certificate) Broken(now time.Time) bool { return c.Judge(now) != pki.NoFlaw }

// Due reports whether the certificate is there and should be renewed. renewBefore may be zero.
func (c Certificate) Due(now time.Time, renewBefore time.Duration) bool {
	// With a margin of nearly the whole period, every run would renew again.
	next := max(c.nextValidity()-2*pki.Backdate, time.Second)
	return c.Cert() != nil && now.After(c.Life().DueAt(pki.Margin{Before: renewBefore, NextSpan: next}))
}

// InLastDays reports whether a certificate with this life is too near its end to wait for other
// nodes: within seven days, or for a short one within the last tenth.
func InLastDays(life pki.Life, now time.Time) bool { return !now.Before(StartOfLastDays(life)) }

// StartOfLastDays returns the moment from which InLastDays holds.
func StartOfLastDays(life pki.Life) time.Time {
	return life.End.Add(-min(lastDays, life.End.Sub(life.UrgentAt())))
}
