package controlplane

import (
	"slices"
	"strings"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestRenewWritesOnlyTheCertificatesOwnFile(t *testing.T) {
	const pki, admin = "/srv/pki/", "/etc/kubernetes/admin.conf"
	due := func(n *testnode.Node, name string) testpki.Pair {
		return n.CA.Issue(testpki.Spec{CommonName: name, NotBefore: time.Now().Add(-testpki.Year), NotAfter: time.Now().Add(testpki.Day)})
	}
	embed := func(n *testnode.Node, path, name string) {
		pair := due(n, name)
		n.WriteKubeconfig(path, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
	}
	linkedPair := func(base string) func(*testnode.Node) {
		return func(n *testnode.Node) {
			if !strings.HasSuffix(base, "/ca") {
				pair := due(n, "leaf")
				n.Write(base+".crt", pair.CertPEM())
				n.Write(base+".key", pair.KeyPEM())
			}
			n.Symlink(base+".crt", pki+"apiserver.crt")
			n.Symlink(base+".key", pki+"apiserver.key")
		}
	}
	linkedKubeconfig := func(target, name string) func(*testnode.Node) {
		return func(n *testnode.Node) {
			embed(n, target, name)
			n.Symlink(target, admin)
		}
	}

	for name, test := range map[string]struct {
		leaf    string
		arrange func(*testnode.Node)
		refusal string
	}{
		"its own pair":       {"apiserver", linkedPair("/vault/apiserver"), ""},
		"its own kubeconfig": {"admin.conf", linkedKubeconfig("/vault/admin", "admin"), ""},
		"the CA":             {"apiserver", linkedPair(pki + "ca"), "it is the same file as " + pki + "ca.crt"},
		"a copy of the CA":   {"apiserver", linkedPair("/vault/ca"), "it contains the certificate of a CA"},
		"another leaf":       {"apiserver", linkedPair(pki + "etcd/peer"), "it is the same file as " + pki + "etcd/peer.crt"},
		"another kubeconfig": {"admin.conf", linkedKubeconfig("/etc/kubernetes/super-admin.conf", "admin"), "it is the same file as /etc/kubernetes/super-admin.conf"},
		"kubelet.conf":       {"admin.conf", linkedKubeconfig(testnode.KubeletConf, "admin"), "it is the same file as " + testnode.KubeletConf},
		"a kubelet's":        {"admin.conf", linkedKubeconfig("/var/lib/kubelet/kubeconfig", "system:node:w1"), "it contains the certificate of a kubelet"},
		"its key": {"apiserver", func(n *testnode.Node) {
			n.Write(pki+"apiserver.crt", due(n, "leaf").PEM())
			n.Symlink("apiserver.crt", pki+"apiserver.key")
		}, "it is the same file as " + pki + "apiserver.key"},
	} {
		t.Run(name, func(t *testing.T) {
			n := testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), "https://127.0.0.1:1")
			for _, dir := range []string{pki, "/vault/"} {
				n.Write(dir+"ca.crt", n.CA.CertPEM())
				n.Write(dir+"ca.key", n.CA.KeyPEM())
			}
			test.arrange(n)
			root, err := hostfs.New(n.Dir)
			if err != nil {
				t.Fatal(err)
			}
			inventory, err := Read(root, pki)
			if err != nil {
				t.Fatal(err)
			}
			leaf := inventory.Leaves[slices.IndexFunc(inventory.Leaves, func(c Certificate) bool { return c.Name == test.leaf })]
			edits, err := leaf.Renew(root, time.Now())
			if test.refusal == "" {
				if err != nil || len(edits) != 1 || !strings.HasPrefix(edits[0].Path, "/vault/") {
					t.Errorf("got %d edits and %v", len(edits), err)
				}
			} else if err == nil || !strings.HasSuffix(err.Error(), test.refusal) || remedy.Of(err) == "" {
				t.Errorf("got %v, want %q and a next step", err, test.refusal)
			}
		})
	}
}
