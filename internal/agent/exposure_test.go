package agent

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func confinedWorker(t *testing.T) (*testnode.Node, Confinement) {
	node := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), "https://127.0.0.1:1")
	root, err := hostfs.New(node.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return node, Confinement{Root: root}
}

func writeKubeconfigFor(n *testnode.Node, path, group string) {
	pair := n.CA.Issue(testpki.Spec{Organization: []string{group}})
	n.WriteKubeconfig(path, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
}

func TestWhichFilesStopAReportingPod(t *testing.T) {
	key := func(n *testnode.Node, path string) { n.Write(path, n.CA.KeyPEM()) }
	kubeconfigFor := func(group string) func(*testnode.Node, string) {
		return func(n *testnode.Node, path string) { writeKubeconfigFor(n, path, group) }
	}
	backup := func(n *testnode.Node, _ string) {
		writeKubeconfigFor(n, "/root/conf", "kubeadm:cluster-admins")
		root, err := hostfs.New(n.Dir)
		if err == nil {
			edit := change.Edit{Path: testnode.KubeletConf, Before: hostfs.Entry{Kind: hostfs.File, Data: n.Read("/root/conf")}}
			err = ledger.Ledger{Root: root}.SaveBackup(ledger.Backup{ID: 1, Edits: []change.Edit{edit}})
		}
		if err != nil {
			t.Error(err)
		}
	}
	for path, tc := range map[string]struct {
		write func(*testnode.Node, string)
		stops bool
	}{
		"/etc/kubernetes/pki/ca.key":                         {key, true},
		"/etc/kubernetes/ssl/etcd/ca.key.old":                {key, true},
		"/etc/kubernetes/pki/sa.key":                         {key, true},
		"/etc/kubernetes/pki/kubeadm-finalize-rotation.json": {func(n *testnode.Node, path string) { n.Write(path, []byte("{}")) }, true},
		"/etc/kubernetes/bundle.pem":                         {func(n *testnode.Node, path string) { n.Write(path, n.CA.PEM()) }, true},
		"/etc/kubernetes/admin.conf":                         {kubeconfigFor("a group of our own"), true},
		"/etc/kubernetes/tmp/copy":                           {kubeconfigFor("system:masters"), true},
		ledger.Backup{ID: 1}.Path():                          {backup, true},
		"/etc/kubernetes/kube-proxy.conf":                    {kubeconfigFor("system:node-proxier"), false},
		"/etc/kubernetes/pki/kubelet.key":                    {key, false},
		testnode.KubeletConf:                                 {func(n *testnode.Node, _ string) { n.Embed(n.Mint(0, testpki.Year)) }, false},
	} {
		node, confinement := confinedWorker(t)
		tc.write(node, path)
		if err := confinement.Check(); (err != nil) != tc.stops || tc.stops && !strings.Contains(err.Error(), "could read "+path) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestAKeyThatArrivesLaterStopsThePod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, confinement := confinedWorker(t)
		time.AfterFunc(10*time.Minute, node.GiveCAKey)
		ctx, stop := context.WithTimeout(t.Context(), 11*time.Minute)
		defer stop()
		began := time.Now()
		if err := confinement.Watch(ctx); err == nil || time.Since(began) < 10*time.Minute {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
