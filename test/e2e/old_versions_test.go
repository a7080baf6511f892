//go:build soak

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// theThreeRepairs has each repair, with each way of turning rotation on and off.
func theThreeRepairs(prepare func(*lab.Node)) []lab.Case {
	byFlag := func(n *lab.Node, on bool) {
		n.SetRotation(!on)
		flag := "--rotate-certificates"
		if !on {
			flag += "=false"
		}
		n.Write("/etc/default/kubelet", []byte("KUBELET_EXTRA_ARGS="+flag+"\n"), 0o644)
	}
	cases := []lab.Case{{
		Name: "point-with-rotation-on-by-flag",
		Damage: func(n *lab.Node) {
			byFlag(n, true)
			n.Embed(n.Mint(-400*lab.Day, lab.Year))
		},
	}, {
		Name: "re-embed-with-rotation-off-by-flag",
		Damage: func(n *lab.Node) {
			byFlag(n, false)
			n.Embed(n.Mint(-360*lab.Day, lab.Year))
			n.Store(n.Mint(-400*lab.Day, lab.Year))
		},
		Form: lab.Embedded,
	}, {
		Name:   "rebootstrap",
		Damage: func(n *lab.Node) { n.Store(n.Mint(-2*lab.Day, lab.Day)) },
		Args:   []string{"run", "--token", lab.Token},
	}}
	for i := range cases {
		damage := cases[i].Damage
		cases[i].Damage = func(n *lab.Node) {
			prepare(n)
			damage(n)
		}
		cases[i].Check = func(_ *testing.T, n *lab.Node, result lab.Result) {
			result.WantOutput("Proven:")
			n.Finalize("status").WantExit(0)
		}
	}
	return cases
}

// The default version, 1.34.3, has these in TestRepair.
func TestOldVersions(t *testing.T) {
	for _, version := range []string{"1.29.4", "1.24.3", "1.17.5"} {
		t.Run(version, func(t *testing.T) {
			cluster := lab.Private(t, lab.Options{Version: version})
			cluster.Run(t, theThreeRepairs(func(*lab.Node) {}))
			if version != "1.17.5" {
				return
			}
			t.Run("kubelet-1.15.4", func(t *testing.T) {
				cluster.Run(t, theThreeRepairs(func(n *lab.Node) { n.Install("1.15.4", "kubelet") }))
			})
			t.Run("kubelet-1.9.8", func(t *testing.T) { testKubeletThatPrefersAnExpiredStore(t, cluster.Worker(t)) })
		})
	}
}

// The 1.9.8 kubelet exits on the lab's containerd, but only after it has chosen its certificate and logged its end.
func testKubeletThatPrefersAnExpiredStore(t *testing.T, n *lab.Node) {
	const command = "/opt/bin/kubelet --v=2 --rotate-certificates --cloud-provider= --cadvisor-port=0 --fail-swap-on=false" +
		" --bootstrap-kubeconfig=" + lab.BootstrapConf + " --kubeconfig=" + lab.KubeletConf +
		" --container-runtime=remote --container-runtime-endpoint=unix:///run/containerd/containerd.sock" +
		" --cgroups-per-qos=false --enforce-node-allocatable="
	wantLoaded := func(end time.Time) {
		t.Helper()
		n.StopKubelet()
		log := n.Shell("timeout 20 " + command).Output()
		if want := "Certificate expiration is " + end.String(); !strings.Contains(log, want) {
			t.Fatalf("the kubelet did not log %q:\n%s", want, log)
		}
	}

	n.StopKubelet()
	n.Install("1.9.8", "kubelet")
	n.Write("/etc/systemd/system/kubelet.service.d/20-old.conf", []byte("[Service]\nExecStart=\nExecStart="+command+"\n"), 0o644)
	n.Must("systemctl", "daemon-reload")
	n.WriteBootstrap(lab.Token)
	expired := n.Mint(-2*lab.Day, lab.Day)
	n.Store(expired)
	wantLoaded(expired.Cert.NotAfter)

	// As the pre-start hook would run it. A Lease, and so the full proof, is beyond this kubelet.
	n.Finalize("run", "--before-start").WantExit(3).WantOutput("Linked")
	fresh := n.Stored().NotAfter
	wantLoaded(fresh)
	if user := n.WhoIs(lab.KubeletConf); user != n.User() || time.Until(fresh) < 300*lab.Day {
		t.Errorf("the API server takes the certificate, good until %v, for %s", fresh, user)
	}
}
