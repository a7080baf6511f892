//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestDay366FromAColdBoot(t *testing.T) {
	cp := lab.Private(t, lab.Options{}).ControlPlane(t)
	cp.PowerOff()
	endControlPlane(t, cp, time.Now().Add(-lab.Day))
	cp.PowerOn()
	cp.WaitKubeletSettled()
	reviveControlPlane(t, cp)
}
