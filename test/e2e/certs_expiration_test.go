//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/output/v1alpha3"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

var kubeletRows = []string{"kubelet.conf", "kubelet-client-current", "kubelet-serving"}

func TestCheckExpiration(t *testing.T) {
	cluster := lab.Shared(t)

	t.Run("beside-kubeadm", func(t *testing.T) {
		cp := cluster.ControlPlane(t)
		wantKubeadmsTable(cp)
		wantKubeadmsTable(cp, "--config", "/root/kubeadm.yaml")

		// A copy, with an expired certificate, a missing one and an external CA.
		cp.Shell(`cp -r /etc/kubernetes/pki /root/pki; cd /root/pki; rm front-proxy-ca.key etcd/peer.crt`).WantExit(0)
		t.Cleanup(func() { cp.Remove("/root/pki") })
		cp.Write("/root/pki/apiserver.crt", cp.Mint(-400*lab.Day, lab.Year).CertPEM(), 0o644)
		wantKubeadmsTable(cp, "--cert-dir", "/root/pki", "--kubeconfig", "/etc/kubernetes/admin.conf")
	})

	t.Run("details-beside-openssl", func(t *testing.T) {
		cp := cluster.ControlPlane(t)
		want := strings.Fields(cp.Shell(`cd /etc/kubernetes/pki
			{ openssl x509 -noout -serial -fingerprint -sha256 -in apiserver.crt; openssl pkey -in sa.key -pubout -outform DER | openssl sha256; } |
				sed 's/.*= *//; s/://g' | tr a-f A-F`).WantExit(0).Stdout)
		if len(want) != 3 {
			t.Fatalf("openssl has printed %q", want)
		}
		for _, format := range []string{"wide", "json"} {
			cp.Finalize("certs", "check-expiration", "-o", format).WantExit(0).WantOutput(append(want, "RSA", "2048", "kubernetes.default.svc", cp.Address(), "sa.key")...)
		}
	})

	t.Run("expired-worker-with-no-network", func(t *testing.T) {
		worker := cluster.Worker(t)
		worker.StopKubelet()
		stored, embedded := worker.Mint(-400*lab.Day, lab.Year), worker.Mint(-lab.Day, 30*lab.Day)
		worker.Store(stored)
		worker.Embed(embedded)
		serving, err := time.Parse("notAfter=2006-01-02 15:04:05Z",
			worker.Must("openssl", "x509", "-noout", "-enddate", "-dateopt", "iso_8601", "-in", lab.CertDir+"/kubelet.crt"))
		if err != nil {
			t.Fatal(err)
		}

		var table v1alpha3.CertificateExpirationInfo
		worker.Exec("unshare", "--net", lab.Binary, "certs", "check-expiration", "-o", "json").WantExit(0).Decode(&table)
		ends, signers := []time.Time{embedded.Cert.NotAfter, stored.Cert.NotAfter, serving}, []string{"ca", "ca", "self-signed"}
		if len(table.Certificates) != len(kubeletRows) || len(table.CertificateAuthorities) != 1 {
			t.Fatalf("got %+v", table)
		}
		for i, row := range table.Certificates {
			if row.Name != kubeletRows[i] || !row.ExpirationDate.Time.Equal(ends[i]) || row.CAName != signers[i] {
				t.Errorf("got %+v, want %s from %s until %s", row, kubeletRows[i], signers[i], ends[i])
			}
		}
		worker.Finalize("certs", "check-expiration").WantExit(0).WantOutput("<invalid>")
	})
}

// wantKubeadmsTable requires kubeadm's text byte for byte, and each field of its JSON and YAML with the same value, once
// the kubelet's rows are taken out.
func wantKubeadmsTable(n *lab.Node, flags ...string) {
	n.T().Helper()
	type row map[string]json.RawMessage
	type table struct {
		APIVersion, Kind                     string
		Certificates, CertificateAuthorities []row
	}
	// kubeadm tells of reading its ConfigMap, and seconds pass between the two runs.
	progress, seconds := regexp.MustCompile(`(?m)^\[check-expiration\].*\n+`), regexp.MustCompile(`(residualTime"?: -?)\d+`)
	both := func(format string) (theirs, ours string) {
		output := func(program string) string {
			text := n.Exec(slices.Concat([]string{program, "certs", "check-expiration", "-o", format}, flags)...).WantExit(0).Stdout
			return seconds.ReplaceAllString(progress.ReplaceAllString(text, ""), "${1}1")
		}
		return output("kubeadm"), output(lab.Binary)
	}
	theirs, ours := both("text")
	added := regexp.MustCompile(`(?m)^kubelet(\.conf|-client-current|-serving) .*\n`)
	if diff := cmp.Diff(theirs, added.ReplaceAllString(ours, "")); diff != "" || len(added.FindAllString(ours, -1)) != len(kubeletRows) {
		n.T().Errorf("with %q (-kubeadm +ours):\n%s\n%s", flags, diff, ours)
	}
	for _, format := range []string{"json", "yaml"} {
		var want, got table
		theirs, ours := both(format)
		insist(n.T(), errors.Join(yaml.Unmarshal([]byte(theirs), &want), yaml.Unmarshal([]byte(ours), &got)))
		got.Certificates = got.Certificates[:len(got.Certificates)-len(kubeletRows)]
		for _, fields := range slices.Concat(got.Certificates, got.CertificateAuthorities) {
			for _, name := range strings.Fields("issuer flaw path subject algorithm keySize signatureAlgorithm serialNumber fingerprint names notBefore") {
				delete(fields, name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || len(want.Certificates) == 0 {
			n.T().Errorf("-o %s with %q (-kubeadm +ours):\n%s", format, flags, diff)
		}
	}
	n.Finalize(append([]string{"certs", "check-expiration"}, flags...)...)
}
