package ca

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	day = 24 * time.Hour

	// MinLifetime is the shortest allowed lifetime of a new CA certificate. "status" warns about a CA that expires
	// sooner than this.
	MinLifetime = 90 * day
	// minRemaining is how long a new CA must still be valid when a node reads it from a file, and before each forward
	// move of a rotation. It leaves time to finish the change on every node, and then to extend the CA.
	minRemaining = 30 * day
)

// withLifetime fills in kubeadm's caCertificateValidityPeriod if the operator has given no lifetime. A cluster that
// is down cannot be asked, and its CAs must still be extended, so kubeadm's default is then used.
func (n *node) withLifetime(ctx context.Context, source Source) Source {
	if !source.creates() || source.Lifetime != 0 {
		return source
	}
	err := n.withCluster(ctx, func(cluster Cluster) error {
		text, err := kube.ReadKubeadmConfig(ctx, cluster.API())
		if err != nil {
			return err
		}
		config, err := kubeadmconfig.Parse(text)
		if config.CAValidity != 0 {
			source.Lifetime = max(config.CAValidity, MinLifetime)
		}
		return err
	})
	if err != nil {
		n.say("The CAs get kubeadm's default lifetime of ten years, because caCertificateValidityPeriod cannot be read from kubeadm-config: %s", api.Clip(err.Error()))
	}
	return source
}

// expiry returns when a CA that is created now expires.
func (n *node) expiry(lifetime time.Duration) time.Time {
	return n.now().Add(cmp.Or(lifetime, constants.CACertificateValidityPeriod)).Truncate(time.Second)
}

func (c newCA) expiresSoon(now time.Time) bool { return c.cert().NotAfter.Sub(now) < minRemaining }

// checkRemaining refuses the next stage if a new CA could expire before the rotation ends. It allows the stage if the
// old CA expires even sooner, or if any old CA has already expired, because continuing is then still the best choice.
func (r *rotation) checkRemaining(now time.Time) error {
	for _, ca := range r.CAs {
		if ca.New.expiresSoon(now) && ca.Old.cert().NotAfter.After(ca.New.cert().NotAfter) && !r.expired(now, names...) {
			return fmt.Errorf("the new %s expires on %s, but a rotation needs it to be valid for %d more days; the old CA is valid until %s",
				ca.New.Name, pki.Moment(ca.New.cert().NotAfter), minRemaining/day, pki.Moment(ca.Old.cert().NotAfter))
		}
	}
	return nil
}

// newCAExpired reports whether the new cluster CA or the new etcd CA has expired. The cluster cannot run on an expired
// one.
func (r *rotation) newCAExpired(now time.Time) bool {
	return slices.ContainsFunc(r.CAs, func(ca succession) bool { return ca.New.Name != pki.FrontProxyCA && now.After(ca.New.cert().NotAfter) })
}
