//go:build soak

package e2e

import (
	"errors"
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

func TestDay366OnARunningControlPlane(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	cp := cluster.ControlPlane(t)

	// Every process starts with good certificates, and is still running when they end.
	cp.PowerOff()
	end := time.Now().Add(90 * time.Second)
	endControlPlane(t, cp, end)
	// Without this the kubelet would rotate at once, and outlive the rest.
	cp.SetRotation(false)
	cp.PowerOn()
	cp.WaitReady()
	etcd := cp.Must("pgrep", "-x", "etcd")
	time.Sleep(time.Until(end))
	lab.Eventually(t, time.Minute, func() error {
		if cluster.TryKubectl("get", "nodes").Exit == 0 {
			return errors.New("the API server still answers")
		}
		return nil
	})
	cp.SetRotation(true)

	// Without the flag the kubelet is repaired, and the remedy names what is left.
	cp.Finalize("run").WantExit(3).WantOutput("--renew-control-plane")
	reviveControlPlane(t, cp)
	if now := cp.Must("pgrep", "-x", "etcd"); now != etcd {
		t.Errorf("etcd was process %s and is now %s", etcd, now)
	}
}
