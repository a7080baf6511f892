//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestRepair holds the common ways in which a kubelet loses its certificate.
func TestRepair(t *testing.T) {
	const day, year = lab.Day, lab.Year
	expire := func(n *lab.Node) { n.Store(n.Mint(-2*day, day)) }

	lab.Shared(t).Run(t, []lab.Case{{
		// A freshly joined worker needs nothing, not even a restart.
		Name:   "healthy",
		Expect: lab.Untouched,
	}, {
		// The first control-plane node embeds its certificate while the kubelet rotates another.
		Name:         "embedded-after-init",
		ControlPlane: true,
		Damage:       func(n *lab.Node) { n.Embed(n.Mint(-day, year)) },
	}, {
		// The embedded certificate ran out behind a good store.
		Name:   "embedded-expired",
		Damage: func(n *lab.Node) { n.Embed(n.Mint(-400*day, year)) },
	}, {
		// The newest pair is an empty file; the one before it is still good.
		Name: "empty-after-power-loss",
		Damage: func(n *lab.Node) {
			n.StoreBytes(nil)
			n.AddDated(time.Now().Add(-100*day), n.Mint(-100*day, year).PEM())
		},
	}, {
		// The node was off past its certificate's expiry, and has a good bootstrap kubeconfig.
		Name: "expired-bootstrap-file",
		Damage: func(n *lab.Node) {
			expire(n)
			n.WriteBootstrap(lab.Token)
		},
		LeaveStopped: true,
	}, {
		// The node holds the CA key.
		Name:         "expired-control-plane",
		ControlPlane: true,
		Damage:       func(n *lab.Node) { n.Store(n.Mint(-400*day, year)) },
	}, {
		// There is no token, bootstrap file or CA key: say so, and keep everything.
		Name:   "expired-no-way-back",
		Damage: expire,
		Expect: lab.Refused,
	}, {
		// The operator brings a bootstrap token.
		Name:   "expired-token",
		Damage: expire,
		Args:   []string{"run", "--token", lab.Token},
	}, {
		// The kubelet rotated while the clock was a year ahead. That certificate hides a good embedded one.
		Name: "future-dated",
		Damage: func(n *lab.Node) {
			n.Store(n.Mint(year, year))
			n.Embed(n.Mint(-day, year))
		},
	}, {
		// Rotation was turned off long ago. The embedded certificate is good; the link left behind is not.
		Name: "rotation-off-dead-link",
		Damage: func(n *lab.Node) {
			n.SetRotation(false)
			n.Store(n.Mint(-400*day, year))
			n.Embed(n.Mint(-day, year))
		},
		Form: lab.Embedded,
	}, {
		// Rotation is off on a worker, which has no CA key, and five days are left.
		Name: "rotation-off-due",
		Damage: func(n *lab.Node) {
			n.SetRotation(false)
			n.Store(n.Mint(-360*day, year))
		},
		Form: lab.Embedded,
	}, {
		// A fresh certificate was embedded, but the kubelet uses a dying store and its CSRs stay Pending.
		// A plain repoint throws the good certificate away.
		Name: "shadowed",
		Damage: func(n *lab.Node) {
			n.Cluster.StopApprovingRenewals()
			n.Store(n.Mint(-363*day, year))
			n.Embed(n.Mint(-time.Hour, year))
		},
	}})
}
