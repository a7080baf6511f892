//go:build soak

package e2e

import (
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestMoreWorkerStates(t *testing.T) {
	runStates(false, slices.Concat(storeStates, kubeconfigStates, phaseStates), lab.Shared(t).Workers(t, 3)...)
}

func TestMoreControlPlaneStates(t *testing.T) {
	runStates(false, controlPlaneStates, lab.Shared(t).ControlPlane(t))
}
