//go:build e2e || soak

package e2e

import (
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func subPhase(name string, flags ...string) []string {
	return append([]string{"run", "phase", "kubelet-finalize", name}, flags...)
}

// phaseStates show that each sub-phase by itself commits and proves its change, or says why it cannot.
var phaseStates = []nodeState{{
	name: "phase/preflight", on: leftAlone,
	damage: inKubeconfig(goodPair), args: []string{"run", "phase", "preflight"},
}, {
	name: "phase/remove-expired-cert-for-embedded", on: working, stopped: true,
	damage: inTurn(inStore(expiredPair), inKubeconfig(goodPair)), args: subPhase("remove-expired-cert"),
	check: func(t *testing.T, n *lab.Node) {
		if n.Stored().NotAfter.Before(time.Now()) {
			t.Error("the expired certificate is still in the store")
		}
	},
}, {
	name: "phase/remove-expired-cert-for-bootstrap-file", on: mended, off: working, stopped: true, quick: true,
	damage: inTurn(inStore(expiredPair), bootstrapFile), args: subPhase("remove-expired-cert"),
}, {
	name: "phase/remove-expired-cert-for-nothing", on: turnedDown, off: turnedDown,
	damage: inStore(expiredPair), args: subPhase("remove-expired-cert"),
}, {
	name: "phase/rebootstrap", on: mended, off: working,
	damage: inStore(expiredPair), args: subPhase("rebootstrap", "--token", lab.Token), csrs: 1,
}, {
	name: "phase/rebootstrap-without-source", on: turnedDown,
	damage: inStore(expiredPair), args: subPhase("rebootstrap"), says: "kubeadm token create",
}, {
	name: "phase/rebootstrap-not-needed", on: leftAlone, args: subPhase("rebootstrap", "--token", lab.Token),
}, {
	name: "phase/enable-client-cert-rotation", on: mended, off: leftAlone,
	damage: inKubeconfig(goodPair), args: subPhase("enable-client-cert-rotation"),
}, {
	// kubeadm's phase discards the good certificate here.
	name: "phase/enable-client-cert-rotation-over-expired-store", on: mended, stopped: true,
	damage: inTurn(inStore(expiredPair), inKubeconfig(goodPair)), args: subPhase("enable-client-cert-rotation"),
}, {
	name: "phase/enable-client-cert-rotation-all-expired", on: turnedDown,
	damage: inTurn(inStore(expiredPair), inKubeconfig(expiredPair)), args: subPhase("enable-client-cert-rotation"), says: "rebootstrap",
}, {
	name: "phase/experimental-cert-rotation", on: mended,
	damage: inKubeconfig(goodPair), args: []string{"init", "phase", "kubelet-finalize", "experimental-cert-rotation"},
	says: "to point to a rotatable kubelet client certificate and key",
}, {
	name: "phase/embed-client-cert", off: mended, quick: true,
	damage: inStore(dyingPair), args: subPhase("embed-client-cert"), csrs: 1,
}, {
	name: "phase/embed-client-cert-not-needed", on: leftAlone, off: leftAlone,
	damage: inKubeconfig(goodPair), args: subPhase("embed-client-cert"),
}, {
	name: "phase/embed-client-cert-expired", off: turnedDown,
	damage: inStore(expiredPair), args: subPhase("embed-client-cert"), says: "rebootstrap",
}, {
	name: "phase/skip-rebootstrap", on: turnedDown,
	damage: inStore(expiredPair), args: []string{"run", "--token", lab.Token, "--skip-phases=kubelet-finalize/rebootstrap"},
}}
