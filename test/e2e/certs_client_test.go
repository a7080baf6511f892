//go:build e2e

package e2e

import (
	"crypto/x509/pkix"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/certs/clientcert"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestEnsureClient(t *testing.T) {
	cp := lab.Shared(t).ControlPlane(t)
	t.Cleanup(func() { cp.Remove("/root/clients") })
	askEtcd := func(pair string) lab.Result {
		return cp.Exec("curl", "-sSf", "--max-time", "60", "--noproxy", "*", "--cacert", "/etc/kubernetes/pki/etcd/ca.crt", "--cert", pair, "https://127.0.0.1:2379/version")
	}

	t.Run("clock-ahead", func(t *testing.T) {
		ahead := func() time.Time { return time.Now().Add(15 * time.Minute) }
		// A node's clock cannot be set, so the pair is issued in this process, from a copy of the CA.
		caCert, caKey := cp.Read("/etc/kubernetes/pki/etcd/ca.crt"), cp.Read("/etc/kubernetes/pki/etcd/ca.key")
		dir := t.TempDir()
		root, err := hostfs.New(dir)
		if err := errors.Join(err, os.CopyFS(dir, fstest.MapFS{"etcd/ca.crt": {Data: caCert}, "etcd/ca.key": {Data: caKey}})); err != nil {
			t.Fatal(err)
		}
		order := clientcert.Order{Root: root, Path: "/root/clients/ahead.pem", Now: ahead,
			PKIDir: "/", CA: "etcd-ca", Subject: pkix.Name{CommonName: "controller"}}
		result, err := clientcert.Ensure(t.Context(), order)
		if err != nil {
			t.Fatal(err)
		}
		cp.Write(order.Path, result.Pair.PEM(), 0o600)
		askEtcd(order.Path).WantExit(0).WantOutput("etcdserver")
		cp.Finalize("certs", "ensure-client", "--ca", "etcd-ca", "--common-name", "controller", "--out", order.Path).WantExit(0).WantOutput("Keeping")

		// The control: by the same clock, the usual five minutes of backdating lock the client out.
		ca, err := testpki.LoadCA(caCert, caKey)
		if err != nil {
			t.Fatal(err)
		}
		cp.Write("/root/clients/naive.pem", ca.Issue(testpki.Spec{CommonName: "controller", NotBefore: ahead().Add(-5 * time.Minute)}).PEM(), 0o600)
		if refused := askEtcd("/root/clients/naive.pem"); refused.Exit == 0 {
			t.Error("etcd took a certificate that is not valid yet")
		} else {
			t.Log(refused.Stderr)
		}
	})

	t.Run("hundred-calls", func(t *testing.T) {
		const pair = "/root/clients/shared.pem"
		calls := cp.Shell(`seq 100 | xargs -P 10 -I{} sh -c 'kubeadm-finalize certs ensure-client --ca etcd-ca --common-name controller --out ` +
			pair + ` && sha256sum ` + pair + `'`).WantExit(0).Stdout
		issued, kept, saw := strings.Count(calls, "Issued"), strings.Count(calls, "Keeping"), strings.Count(calls, cp.Must("sha256sum", pair))
		if mode := cp.Must("stat", "-c", "%a", pair); issued != 1 || kept != 99 || saw != 100 || mode != "600" {
			t.Errorf("%d calls issued, %d kept, %d saw the final file, and its mode is %s", issued, kept, saw, mode)
		}
		askEtcd(pair).WantExit(0).WantOutput("etcdserver")
	})
}
