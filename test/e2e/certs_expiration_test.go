//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/output/v1alpha3"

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

// wantKubeadmsTable requires kubeadm's output byte for byte, in each format, once the kubelet's rows and our own fields are taken out.
func wantKubeadmsTable(n *lab.Node, flags ...string) {
	n.T().Helper()
	const kubelet = `kubelet(\.conf|-client-current|-serving)`
	added := map[string]*regexp.Regexp{
		"text": regexp.MustCompile(`(?m)^` + kubelet + ` .*\n`),
		"json": regexp.MustCompile(`,\s+\{\s+"name": "` + kubelet + `",[^}]+\}`),
		"yaml": regexp.MustCompile(`(?m)^- .*\n(  .*\n){3}  name: ` + kubelet + `\n  .*\n`),
	}
	// kubeadm tells of reading its ConfigMap, and seconds pass between the two runs.
	progress, seconds := regexp.MustCompile(`(?m)^\[check-expiration\].*\n+`), regexp.MustCompile(`(residualTime"?: -?)\d+`)
	ourFields := regexp.MustCompile(`,\s+"(issuer|flaw)": ".*"|\n  (issuer|flaw): .*(\n    .*)*`)
	for format, rows := range added {
		args := slices.Concat([]string{"certs", "check-expiration", "-o", format}, flags)
		theirs := n.Exec(append([]string{"kubeadm"}, args...)...).WantExit(0).Stdout
		ours := ourFields.ReplaceAllString(n.Exec(append([]string{lab.Binary}, args...)...).WantExit(0).Stdout, "")
		if found := rows.FindAllString(ours, -1); len(found) != len(kubeletRows) {
			n.T().Errorf("%s: the kubelet's rows are %q", strings.Join(args, " "), found)
		}
		want := seconds.ReplaceAllString(progress.ReplaceAllString(theirs, ""), "$1")
		if diff := cmp.Diff(want, seconds.ReplaceAllString(rows.ReplaceAllString(ours, ""), "$1")); diff != "" {
			n.T().Errorf("%s (-kubeadm +ours):\n%s", strings.Join(args, " "), diff)
		}
	}
	n.Finalize(append([]string{"certs", "check-expiration"}, flags...)...)
}
