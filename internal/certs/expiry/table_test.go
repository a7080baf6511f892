package expiry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	pkiDir    = "/etc/kubernetes/pki"
	manifests = "/etc/kubernetes/manifests"
	day       = testpki.Day
)

// rows returns each row in short, such as "kubelet.conf 364d ca external".
func rows(t *testing.T, prepare func(*testnode.Node, *launch.Settings)) []string {
	t.Helper()
	files := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), "https://127.0.0.1:1")
	root, err := hostfs.New(files.Dir)
	if err != nil {
		t.Fatal(err)
	}
	n := Node{Root: root, Now: time.Now().Add(-time.Hour), PKIDir: pkiDir}
	n.Kubelet = n.AssumeKubelet(launch.Overrides{})
	prepare(files, &n.Kubelet)
	table, err := Read(n)
	if err != nil {
		t.Fatal(err)
	}
	var short []string
	for _, row := range slices.Concat(table.Certificates, table.CertificateAuthorities) {
		text := fmt.Sprintf("%dd %s", row.ResidualTimeSeconds/86400, row.CAName)
		switch {
		case row.Missing:
			text = "missing"
		case row.Error != "":
			text = "unreadable"
		case row.ExternallyManaged:
			text += " external"
		}
		short = append(short, strings.Join(strings.Fields(row.Name+" "+text), " "))
	}
	return short
}

func TestKubeletRows(t *testing.T) {
	const conf, store, noServing = "kubelet.conf 364d ca external", "kubelet-client-current 364d ca external", "kubelet-serving missing"
	for name, test := range map[string]struct {
		prepare func(*testnode.Node, *launch.Settings)
		want    []string
	}{
		"another kubelet's":   {func(_ *testnode.Node, k *launch.Settings) { *k = launch.Settings{} }, nil},
		"standalone":          {func(_ *testnode.Node, k *launch.Settings) { k.Kubeconfig = "" }, []string{noServing}},
		"kubelet.conf lost":   {func(n *testnode.Node, _ *launch.Settings) { n.Remove(testnode.KubeletConf) }, []string{"kubelet.conf missing", store, noServing}},
		"dangling store link": {func(n *testnode.Node, _ *launch.Settings) { n.Remove(testnode.Dated) }, []string{"kubelet.conf missing", "kubelet-client-current missing", noServing}},
		"empty store file":    {func(n *testnode.Node, _ *launch.Settings) { n.Store(nil) }, []string{"kubelet.conf unreadable", "kubelet-client-current unreadable", noServing}},
		"token": {func(n *testnode.Node, _ *launch.Settings) {
			n.WriteKubeconfig(testnode.KubeletConf, clientcmdapi.AuthInfo{Token: "secret"})
		}, []string{store, noServing}},
		"rotation off, no store": {func(n *testnode.Node, k *launch.Settings) {
			k.Rotation = false
			n.Remove(testnode.CertDir)
			n.Embed(n.Mint(-30*day, 20*day))
		}, []string{"kubelet.conf -9d ca external", noServing}},
		"the kubelet's own serving certificate": {func(n *testnode.Node, _ *launch.Settings) {
			madeUp := testpki.NewCA(testpki.Spec{CommonName: "w1-ca@1700000000"})
			n.Write(testnode.CertDir+"/kubelet.crt", madeUp.Issue(testpki.Spec{CommonName: "w1@1700000001", NotAfter: time.Now().Add(5 * day)}).CertPEM())
		}, []string{conf, store, "kubelet-serving 5d self-signed"}},
		"tlsCertFile until a request is approved": {func(n *testnode.Node, k *launch.Settings) {
			k.ServerTLSBootstrap, k.ServingCertFile = true, "/etc/ssl/node.crt"
			n.Write(k.ServingCertFile, n.Mint(0, 7*day).CertPEM())
		}, []string{conf, store, "kubelet-serving 7d ca external"}},
		"rotated serving certificate": {func(n *testnode.Node, k *launch.Settings) {
			k.ServerTLSBootstrap = true
			n.Write(testnode.CertDir+"/kubelet.crt", n.Mint(0, day).CertPEM())
			n.Write(testnode.CertDir+"/kubelet-server-current.pem", n.Mint(0, 8*day).PEM())
		}, []string{conf, store, "kubelet-serving 8d ca external"}},
	} {
		if diff := cmp.Diff(append(test.want, "ca 7300d external"), rows(t, test.prepare)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRowsFollowWhatTheNodeRuns(t *testing.T) {
	const kubelet, kubeadm, etcd = 3, 14, 5
	for name, test := range map[string]struct {
		files []string
		rows  int
		has   string
	}{
		"worker with a copy of admin.conf": {[]string{"/etc/kubernetes/admin.conf"}, kubelet + 2, "admin.conf unreadable"},
		"only the CA key is left":          {[]string{pkiDir + "/ca.key"}, kubelet + kubeadm, "ca 7300d"},
		"external CA":                      {[]string{pkiDir + "/apiserver.crt"}, kubelet + kubeadm, "apiserver 3d ca external"},
		"local etcd, its files lost":       {[]string{manifests + "/kube-apiserver.yaml", manifests + "/etcd.yaml"}, kubelet + kubeadm, "etcd-ca missing"},
		"external etcd":                    {[]string{manifests + "/kube-apiserver.yaml"}, kubelet + kubeadm - etcd, "apiserver missing"},
		"external etcd, its client here": {[]string{manifests + "/kube-apiserver.yaml", pkiDir + "/apiserver-etcd-client.crt", pkiDir + "/etcd/ca.crt"},
			kubelet + kubeadm - etcd + 2, "apiserver-etcd-client 3d etcd-ca external"},
	} {
		got := rows(t, func(n *testnode.Node, _ *launch.Settings) {
			for _, path := range test.files {
				n.Write(path, n.Mint(0, 3*day).CertPEM())
			}
		})
		if len(got) != test.rows || !slices.Contains(got, test.has) {
			t.Errorf("%s: want %d rows with %q, got %q", name, test.rows, test.has, got)
		}
	}
}
