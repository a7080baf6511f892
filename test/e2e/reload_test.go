//go:build soak

package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// The API server passes this group's requests on to OpenSSL, whose page shows the client's certificate.
const aggregatedAPI = `apiVersion: v1
kind: Service
metadata: {name: echo}
spec: {type: ExternalName, externalName: cp}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.echo.invalid}
spec: {group: echo.invalid, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
  service: {namespace: default, name: echo, port: 8443}}
`

// TestTheAPIServerReloadsItsLeaves is why a renewal leaves it running from this version on.
func TestTheAPIServerReloadsItsLeaves(t *testing.T) {
	cluster := lab.Private(t, lab.Options{AddOns: true})
	cp := cluster.ControlPlane(t)
	cp.PowerOff()
	end := time.Now().Add(150 * time.Second)
	endControlPlane(cp, end)
	cp.PowerOn()
	cp.WaitReady()
	wantLoopback(cp, 3*lab.Year)

	cp.Must("systemd-run", "openssl", "s_server", "-www", "-Verify", "1", "-accept", "8443", "-cert", clusterPKI+"apiserver.crt", "-key", clusterPKI+"apiserver.key")
	cluster.Apply(aggregatedAPI)
	wantFrontProxy := func() error {
		page := cluster.TryKubectl("get", "--raw", "/apis/echo.invalid/v1/page")
		onDisk, _ := pem.Decode(cp.Read(clusterPKI + "front-proxy-client.crt"))
		if !strings.Contains(strings.ReplaceAll(page.Stdout, "\n", ""), base64.StdEncoding.EncodeToString(onDisk.Bytes)) {
			return fmt.Errorf("the extension has not seen front-proxy-client.crt: %v", page)
		}
		return nil
	}
	// Each of the clients is used once before, so that anything that could be cached is.
	lab.Eventually(t, time.Minute, wantFrontProxy)
	askThroughTheServer(cp).WantExit(0)

	before := staticPods(cp)
	cp.Finalize("run", "--renew-control-plane").WantExit(0)
	wantRestarted(cp, before, "kube-controller", "kube-scheduler")
	wantRenewed(cp)

	// New connections, after the old certificates have expired.
	time.Sleep(time.Until(end.Add(5 * time.Second)))
	cp.Must("pkill", "-KILL", "-x", "etcd")
	// A kubelet that starts while its API server hangs needs minutes before it starts etcd.
	lab.Eventually(t, 2*time.Minute, cp.Heartbeat)
	cp.RestartKubelet()
	lab.Eventually(t, 2*time.Minute, cp.Heartbeat)
	// The handshake at which the API server finds the new certificate closes its connections to kubelets, that one too.
	if askThroughTheServer(cp).Exit != 0 {
		askThroughTheServer(cp).WantExit(0)
	}
	failOn(t, wantFrontProxy())
	// These two may have lost their Leases while etcd was down. The kubelet then starts them again.
	lab.Eventually(t, 2*time.Minute, func() error { return cp.Shell("pgrep -x kube-controller && pgrep -x kube-scheduler").Err() })
	wantRestarted(cp, before, "etcd", "kube-controller", "kube-scheduler")
}

func TestAnOlderAPIServerIsRestartedAndDrains(t *testing.T) {
	// The lab's add-ons do not run on 1.29.
	t.Run("1.29.4", func(t *testing.T) { restartAndDrain(t, lab.Options{Version: "1.29.4"}, lab.Year) })
	t.Run(upgradeFrom, func(t *testing.T) { restartAndDrain(t, lab.Options{Version: upgradeFrom, AddOns: true}, 3*lab.Year) })
}

func restartAndDrain(t *testing.T, options lab.Options, loopbackLife time.Duration) {
	cluster := lab.Private(t, options)
	cp := cluster.ControlPlane(t)
	wantLoopback(cp, loopbackLife)
	makeDue(cp)
	before := staticPods(cp)

	// A request that is still being sent for ten seconds after the API server was told to end.
	cluster.Kubectl("create", "clusterrolebinding", "slow", "--clusterrole=edit", "--serviceaccount=default:default")
	cluster.Kubectl("create", "configmap", "slow")
	cp.Write("/root/renewal", nil, 0o644)
	cp.Write("/root/header", []byte("Authorization: Bearer "+cluster.Kubectl("create", "token", "default")), 0o600)
	cp.Shell(`{ printf '{"data":'; until grep -q "Restarting kube-apiserver" /root/renewal; do sleep 0.2; done; sleep 10; printf '{"sent":"whole"}}'; } |
			curl -sS --fail-with-body --cacert ` + clusterPKI + `ca.crt -H @/root/header -H Content-Type:application/merge-patch+json -X PATCH -T - \
				https://cp:6443/api/v1/namespaces/default/configmaps/slow &
		sleep 1; kubeadm-finalize run --renew-control-plane | tee /root/renewal; wait $!`).WantExit(0).WantOutput("Released the Lease")
	cluster.TryKubectl("get", "configmap", "slow", "-o", "yaml").WantOutput("sent: whole")
	wantRestarted(cp, before, "kube-apiserver", "kube-controller", "kube-scheduler")
	wantRenewed(cp)
}

// The clock cannot be set, so a margin of nearly its whole life makes the loopback certificate due.
func TestTheLoopbackCertificateIsRenewedByARestart(t *testing.T) {
	cp := lab.Private(t, lab.Options{AddOns: true}).ControlPlane(t)
	time.Sleep(10 * time.Second)
	end, etcd, files := servedEnd(cp, "6443", loopback), cp.Must("pgrep", "-x", "etcd"), cp.Snapshot("/etc/kubernetes")
	cp.Finalize("run", "--renew-control-plane").WantExit(0).WantOutput("Nothing to do")
	cp.Finalize("run", "phase", "control-plane", "--renew-before", (time.Until(end) + 5*time.Second).Round(time.Second).String()).WantExit(0).WantOutput("acquired the Lease")
	if now, touched := servedEnd(cp, "6443", loopback), files.Touched(cp.Snapshot("/etc/kubernetes")); !now.After(end) || len(touched) > 0 {
		t.Errorf("it lasted until %s and lasts until %s; these files were written: %v", end, now, touched)
	}
	// The controller manager and the scheduler may lose their Leases meanwhile, and then exit.
	if cp.Must("pgrep", "-x", "etcd") != etcd {
		t.Error("etcd was restarted")
	}
}

const loopback = "-servername apiserver-loopback-client"

func wantLoopback(cp *lab.Node, life time.Duration) {
	cp.T().Helper()
	if left := time.Until(servedEnd(cp, "6443", loopback)); (left - life).Abs() > lab.Day {
		cp.T().Errorf("the loopback certificate lasts %s, want %s", left, life)
	}
}
