package ondisk

import (
	"os"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func newNode(t *testing.T) *testnode.Node {
	t.Helper()
	return testnode.New(t.TempDir(), testpki.NewCA(testpki.Spec{}), "https://127.0.0.1:1")
}

// wantRewrite renders kubelet.conf in both forms. It requires success if refusal is empty, and
// otherwise an error that holds refusal, names the file and has a next step.
func wantRewrite(t *testing.T, n *testnode.Node, options Options, refusal string) {
	t.Helper()
	root, err := hostfs.New(n.Dir)
	if err != nil {
		t.Fatal(err)
	}
	kubelet := launch.Settings{Kubeconfig: testnode.KubeletConf, CertDir: testnode.CertDir, ServingCertFile: "/srv/serving.crt"}
	snapshot, err := Read(root, kubelet, options)
	if err != nil {
		t.Fatal(err)
	}
	_, pointErr := snapshot.Kubeconfig.Pointing(testnode.Current, snapshot.Endpoint)
	_, embedErr := snapshot.Kubeconfig.Embedding(pki.Placeholder(), snapshot.Endpoint)
	for _, err := range []error{pointErr, embedErr} {
		switch {
		case err == nil && refusal == "":
		case err == nil || refusal == "" || !strings.HasSuffix(err.Error(), refusal):
			t.Errorf("got %v, want %q", err, refusal)
		case !strings.Contains(err.Error(), testnode.KubeletConf) || remedy.Of(err) == "":
			t.Errorf("no file or no next step in: %v", err)
		}
	}
}

func TestALinkIsFollowedOnlyToTheKubeletsOwnFile(t *testing.T) {
	n := newNode(t)
	own := string(n.Read(testnode.KubeletConf))
	n.Embed(n.CA.Issue(testpki.Spec{CommonName: "kubernetes-admin"}))
	admin := string(n.Read(testnode.KubeletConf))

	const noKubeconfig = "it is not a kubeconfig"
	for name, test := range map[string]struct{ target, content, refusal string }{
		"its own":            {"/srv/real", own, ""},
		"its own, damaged":   {"/srv/real", own + "\t[", ""},
		"its own, cut off":   {"/srv/real", own[:18], ""},
		"its own, all zeros": {"/srv/real", "\x00\x00\x00", ""},
		"its own, by name":   {"/srv/kubelet.conf", "garbage", ""},
		"admin.conf":         {"/etc/kubernetes/admin.conf", own, "it is the same file as /etc/kubernetes/admin.conf"},
		"the bootstrap file": {testnode.BootstrapConf, own, "it is the same file as " + testnode.BootstrapConf},
		"an empty CA key":    {"/etc/kubernetes/pki/etcd/ca.key", "", "it is the same file as /etc/kubernetes/pki/etcd/ca.key"},
		"the serving file":   {"/srv/serving.crt", "", "it is the same file as /srv/serving.crt"},
		"the current pair":   {testnode.Dated, "", "it is the same file as " + testnode.Current},
		"a user's copy":      {"/root/.kube/config", admin, `it holds the certificate of "kubernetes-admin"`},
		"a drop-in":          {"/srv/kubelet.conf", `{"kind": "KubeletConfiguration"}`, "it is the kubelet's configuration"},
		"text":               {"/etc/passwd", "root:x:0:0::/root:/bin/sh\n", noKubeconfig},
		"other YAML":         {"/etc/cloud/cloud.cfg", "users:\n- name: core\n", noKubeconfig},
		"a manifest":         {"/etc/kubernetes/manifests/etcd.yaml", "apiVersion: v1\nkind: Pod\n", noKubeconfig},
	} {
		t.Run(name, func(t *testing.T) {
			n := testnode.New(t.TempDir(), n.CA, n.Server)
			n.Write(test.target, []byte(test.content))
			n.Symlink(test.target, testnode.KubeletConf)
			wantRewrite(t, n, Options{}, test.refusal)
		})
	}
}

func TestAFileThatAnotherLinksToIsNotRewritten(t *testing.T) {
	n := newNode(t)
	n.Symlink("kubelet.conf", "/etc/kubernetes/scheduler.conf")
	wantRewrite(t, n, Options{}, "it is the same file as /etc/kubernetes/scheduler.conf")
}

// A rename leaves the other name of a hard link as it was, and a loop leads to no file.
func TestHarmlessLinksDoNotStopARewrite(t *testing.T) {
	n := newNode(t)
	n.Symlink("scheduler.conf", "/etc/kubernetes/scheduler.conf")
	if err := os.Link(n.Path(testnode.KubeletConf), n.Path("/etc/kubernetes/admin.conf")); err != nil {
		t.Fatal(err)
	}
	wantRewrite(t, n, Options{}, "")
}
