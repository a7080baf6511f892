package ca

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	day = 24 * time.Hour

	// MinLifetime is the shortest lifetime of a new CA certificate. "status" warns about a CA that has less left.
	MinLifetime = 90 * day
	// minRemaining is what a new CA must have left when a node takes it from a file, and before each stage of a
	// rotation. It leaves time to bring the change to every node, and then to extend the CA.
	minRemaining = 30 * day
)

// expiry returns when a CA that is made now expires.
func (n *node) expiry(lifetime time.Duration) time.Time {
	return n.now().Add(cmp.Or(lifetime, constants.CACertificateValidityPeriod)).Truncate(time.Second)
}

func (c newCA) expiresSoon(now time.Time) bool { return c.cert().NotAfter.Sub(now) < minRemaining }

// checkRemaining refuses a rotation's next stage if a new CA could expire before the rotation ends. If the old
// CAs would last no longer, going on is still the best course.
func (r *rotation) checkRemaining(now time.Time) error {
	for _, ca := range r.CAs {
		if ca.New.expiresSoon(now) && ca.Old.cert().NotAfter.After(ca.New.cert().NotAfter) && !r.expired(now, names...) {
			return fmt.Errorf("the new %s lasts only until %s, and a rotation needs %d days; the old one lasts until %s",
				ca.New.Name, pki.Moment(ca.New.cert().NotAfter), minRemaining/day, pki.Moment(ca.Old.cert().NotAfter))
		}
	}
	return nil
}

// newCAExpired reports whether the cluster cannot work with the new CAs any more.
func (r *rotation) newCAExpired(now time.Time) bool {
	for _, ca := range r.CAs {
		if ca.New.Name != pki.FrontProxyCA && now.After(ca.New.cert().NotAfter) {
			return true
		}
	}
	return false
}
