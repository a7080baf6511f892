//go:build soak

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestDay366FromAColdBoot(t *testing.T) {
	cp := lab.Private(t, lab.Options{AddOns: true}).ControlPlane(t)
	cp.PowerOff()
	endControlPlane(cp, time.Now().Add(-lab.Day))
	cp.Store(cp.Mint(-lab.Day-lab.Year, lab.Year))
	cp.PowerOn()
	cp.WaitKubeletSettled()
	reviveControlPlane(t, cp)
}

func TestDay366OnARunningControlPlane(t *testing.T) {
	cluster := lab.Private(t, lab.Options{AddOns: true})
	cp := cluster.ControlPlane(t)

	// Every process starts with good certificates, and is still running when they end.
	cp.PowerOff()
	end := time.Now().Add(90 * time.Second)
	endControlPlane(cp, end)
	cp.Store(cp.Mint(time.Until(end)-lab.Year, lab.Year))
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

// reviveControlPlane runs the one command, and checks without the tool that the cluster does its work again.
func reviveControlPlane(t *testing.T, cp *lab.Node) {
	t.Helper()
	cas := func() lab.Files {
		var paths []string
		for _, base := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
			paths = append(paths, clusterPKI+base+".crt", clusterPKI+base+".key")
		}
		return cp.Snapshot(paths...)
	}
	before := cas()
	cp.Finalize("status").WantExit(2).WantOutput("ControlPlaneExpired", "--renew-control-plane")
	cp.Finalize("run", "--renew-control-plane").WantExit(0)
	if touched := before.Touched(cas()); len(touched) > 0 {
		t.Errorf("CA files were touched: %v", touched)
	}
	if table := cp.Must("kubeadm", "certs", "check-expiration"); strings.Count(table, " 364d ") != len(leafCAs)+len(controlPlaneKubeconfigs) {
		t.Errorf("kubeadm does not see a year left on every certificate:\n%s", table)
	}

	mark := cp.Mark()
	cp.Finalize("run", "--renew-control-plane").WantExit(0).WantOutput("Nothing to do")
	cp.Finalize("rollback").WantExit(1).WantOutput("expired")
	if err := mark.Untouched(); err != nil {
		t.Error(err)
	}
	cp.WantSound(lab.Pointer)
}
