//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestWorkerStates(t *testing.T) {
	runStates(true, slices.Concat(storeStates, kubeconfigStates, phaseStates), lab.Shared(t).Worker(t))
}

func TestControlPlaneStates(t *testing.T) {
	runStates(true, controlPlaneStates, lab.Shared(t).ControlPlane(t))
}
