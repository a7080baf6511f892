package pki

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestWhenACertificateIsDue(t *testing.T) {
	const day = 24 * time.Hour
	end := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		lifetime    time.Duration
		margin      Margin
		due, urgent time.Duration // before the end
	}{
		"by default":                 {100 * day, Margin{}, 30 * day, 10 * day},
		"dated from the CA's start":  {3000 * day, Margin{}, 2628 * time.Hour, 876 * time.Hour},
		"with a margin":              {100 * day, Margin{Before: 60 * day, NextSpan: 100 * day}, 60 * day, 10 * day},
		"a margin that would loop":   {100 * day, Margin{Before: 100 * day, NextSpan: 100 * day}, 30 * day, 10 * day},
		"a margin that may not loop": {100 * day, Margin{Before: 200 * day}, 200 * day, 10 * day},
	} {
		life := LifeOf(&x509.Certificate{NotBefore: end.Add(-tc.lifetime), NotAfter: end})
		if got := end.Sub(life.DueAt(tc.margin)).Round(time.Second); got != tc.due {
			t.Errorf("%s: due %v before the end, want %v", name, got, tc.due)
		}
		if urgent := end.Add(-tc.urgent); life.Urgent(urgent.Add(-time.Second)) || !life.Urgent(urgent.Add(time.Second)) {
			t.Errorf("%s: it does not become urgent at %v", name, urgent)
		}
	}
}
