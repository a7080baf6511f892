//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// carrier takes a node's request to a CA, and returns the certificate.
type carrier func(cp *lab.Node, caDir, nodeName, request string) string

func signWithTool(cp *lab.Node, caDir, nodeName, request string) string {
	return cp.ExecWithInput(request, lab.Binary, "certs", "sign", "--node-name", nodeName, "--cert-dir", caDir).WantExit(0).Stdout
}

func signWithOpenSSL(cp *lab.Node, caDir, _, request string) string {
	return cp.ExecWithInput(request, "openssl", "x509", "-req", "-CA", caDir+"/ca.crt", "-CAkey", caDir+"/ca.key", "-days", "365").WantExit(0).Stdout
}

// recoverByExchange lets a worker's certificate expire, and brings it back with no token and no CSR object.
func recoverByExchange(t *testing.T, cp, worker *lab.Node, form lab.Form, expired testpki.Pair, sign carrier, caDir string) {
	worker.StopKubelet()
	worker.SetRotation(form == lab.Pointer)
	worker.Store(expired)
	if form == lab.Embedded {
		worker.Embed(expired)
	}
	worker.RestartKubelet()
	before, requests := worker.Mark(), len(worker.CSRs())

	// The first request is the one that is signed, so the second must not have replaced its key.
	request := worker.Finalize("certs", "request").WantExit(0).Stdout
	worker.Finalize("certs", "request").WantExit(0)
	worker.ExecWithInput(string(expired.CertPEM()), lab.Binary, "run", "--certificate", "-").WantExit(1).WantOutput("expired")
	if err := before.Unchanged(); err != nil || strings.Contains(request, "PRIVATE KEY") {
		t.Fatalf("the request shows a key, or: %v", err)
	}

	worker.Write("/root/node.crt", []byte(sign(cp, caDir, worker.Name, request)), 0o644)
	worker.Finalize("run", "--certificate", "/root/node.crt").WantExit(0)
	installed := worker.Mark()
	worker.Finalize("run", "--certificate", "/root/node.crt").WantExit(0)
	if err := installed.Untouched(); err != nil {
		t.Errorf("installing it again: %v", err)
	}
	worker.WantSound(form)
	if worker.Exists("/var/lib/kubelet/kubeadm-finalize/request.json") || len(worker.CSRs()) != requests {
		t.Errorf("the pending key is left behind, or the cluster was asked: %v", worker.CSRs())
	}
}

func TestExchange(t *testing.T) {
	cluster := lab.Shared(t)
	cp := cluster.ControlPlane(t)
	for signer, sign := range map[string]carrier{"certs-sign": signWithTool, "openssl": signWithOpenSSL} {
		for rotation, form := range map[string]lab.Form{"rotation-on": lab.Pointer, "rotation-off": lab.Embedded} {
			t.Run(signer+"/"+rotation, func(t *testing.T) {
				worker := cluster.Worker(t)
				recoverByExchange(t, cp, worker, form, worker.Mint(-400*lab.Day, lab.Year), sign, "/etc/kubernetes/pki")
			})
		}
	}

	t.Run("another-ca", func(t *testing.T) {
		worker := cluster.Worker(t)
		cp.Shell(`mkdir -p /root/other; cp /etc/kubernetes/pki/etcd/ca.* /root/other`).WantExit(0)
		certificate := signWithTool(cp, "/root/other", worker.Name, worker.Finalize("certs", "request").WantExit(0).Stdout)
		before := worker.Mark()
		worker.ExecWithInput(certificate, lab.Binary, "run", "--certificate", "-").WantExit(1).WantOutput("rejected by the API server")
		if err := before.Untouched(); err != nil {
			t.Error(err)
		}
	})
}

// TestExternalCA takes the CA key off a cluster, and has kubeadm set the controller manager up for that.
func TestExternalCA(t *testing.T) {
	cluster := lab.Private(t, lab.Options{})
	cp, worker := cluster.ControlPlane(t), cluster.Worker(t)
	expiredWorker, expiredControlPlane := worker.Mint(-400*lab.Day, lab.Year), cp.Mint(-400*lab.Day, lab.Year)
	overdue := worker.Mint(-360*lab.Day, lab.Year)
	const vault = "/root/vault"
	cp.Shell(`mkdir ` + vault + `; cd /etc/kubernetes/pki; cp ca.crt ` + vault + `; mv ca.key ` + vault + `
		kubeadm init phase control-plane controller-manager --config /root/kubeadm.yaml`).WantExit(0)
	lab.Eventually(t, 3*time.Minute, func() error { return cp.Exec("pgrep", "-f", "--", "--cluster-signing-key-file= ").Err() })

	cp.Finalize("status").WantOutput("NoSigner")
	// A worker learns it from its own request, which is approved and never signed.
	worker.StopKubelet()
	worker.Store(overdue)
	worker.RestartKubelet()
	lab.Eventually(t, 3*time.Minute, func() error {
		if status := worker.Exec(lab.Binary, "status"); !strings.Contains(status.Stdout, "NoSigner") {
			return errors.New(status.String())
		}
		return nil
	})
	wantKubeadmsTable(cp)
	cp.Finalize("certs", "sign", "--node-name", worker.Name).WantExit(1).WantOutput("ca.key", "--cert-dir")

	recoverByExchange(t, cp, worker, lab.Pointer, expiredWorker, signWithOpenSSL, vault)
	recoverByExchange(t, cp, cp, lab.Pointer, expiredControlPlane, signWithTool, vault)
}
