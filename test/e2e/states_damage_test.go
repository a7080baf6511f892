//go:build e2e || soak

package e2e

import (
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	updatedLink  = lab.CertDir + "/kubelet-client-updated.pem"
	legacyPair   = lab.CertDir + "/kubelet-client" // .crt and .key
	movedCertDir = "/srv/kubelet-pki"
)

var runWithToken = []string{"run", "--token", lab.Token}

func goodPair(n *lab.Node) testpki.Pair    { return n.Mint(-lab.Day, lab.Year) }
func dyingPair(n *lab.Node) testpki.Pair   { return n.Mint(-360*lab.Day, lab.Year) }
func expiredPair(n *lab.Node) testpki.Pair { return n.Mint(-400*lab.Day, lab.Year) }

func oldCAPair(n *lab.Node) testpki.Pair {
	return testpki.NewCA(testpki.Spec{}).Issue(n.Spec(-lab.Day, lab.Year))
}

func otherNodePair(n *lab.Node) testpki.Pair {
	return n.Cluster.CA().Issue(testpki.Node("other", time.Time{}, time.Time{}))
}

func adminPair(n *lab.Node) testpki.Pair {
	return n.Cluster.CA().Issue(testpki.Spec{CommonName: "kubernetes-admin", Organization: []string{"kubeadm:cluster-admins"}})
}

func chainedPair(n *lab.Node) testpki.Pair {
	return n.Cluster.CA().Intermediate(testpki.Spec{}).Issue(n.Spec(-lab.Day, lab.Year))
}

func rsaPair(n *lab.Node) testpki.Pair {
	spec := n.Spec(-lab.Day, lab.Year)
	spec.KeyType = testpki.RSA
	return n.Cluster.CA().Issue(spec)
}

func mismatchedPair(n *lab.Node) testpki.Pair {
	pair := goodPair(n)
	pair.Key = testpki.NewKey(testpki.ECDSA)
	return pair
}

// damage is one thing done to a node's files.
type damage = func(*lab.Node)

type mint func(*lab.Node) testpki.Pair

func inStore(pair mint) damage      { return func(n *lab.Node) { n.Store(pair(n)) } }
func inKubeconfig(pair mint) damage { return func(n *lab.Node) { n.Embed(pair(n)) } }
func linkedTo(target string) damage { return func(n *lab.Node) { n.Symlink(target, lab.Current) } }
func byShell(script string) damage  { return func(n *lab.Node) { n.Shell(script).WantExit(0) } }

func inTurn(steps ...damage) damage {
	return func(n *lab.Node) {
		for _, step := range steps {
			step(n)
		}
	}
}

func noStore(n *lab.Node)       { n.Remove(lab.CertDir + "/kubelet-client*") }
func noRotation(n *lab.Node)    { n.SetRotation(false) }
func noKubeconfig(n *lab.Node)  { n.Remove(lab.KubeletConf) }
func bootstrapFile(n *lab.Node) { n.WriteBootstrap(lab.Token) }
func deadUpdatedLink(n *lab.Node) {
	n.Symlink(n.AddDated(time.Now().Add(-400*lab.Day), expiredPair(n).PEM()), updatedLink)
}

// inFiles writes base.crt and base.key.
func inFiles(base string, pair mint) damage {
	return func(n *lab.Node) {
		minted := pair(n)
		n.Write(base+".crt", minted.CertPEM(), 0o644)
		n.Write(base+".key", minted.KeyPEM(), 0o600)
	}
}

func namingFiles(certificate, key string) damage {
	return func(n *lab.Node) {
		n.WriteKubeconfig(lab.KubeletConf, clientcmdapi.AuthInfo{ClientCertificate: certificate, ClientKey: key})
	}
}

func withKubeletFlags(flags string) damage {
	return func(n *lab.Node) { n.Write("/etc/default/kubelet", []byte("KUBELET_EXTRA_ARGS="+flags+"\n"), 0o644) }
}

func newHostName(n *lab.Node) {
	n.Must("hostname", "renamed")
	n.Write("/etc/hostname", []byte("renamed\n"), 0o644)
	n.T().Cleanup(func() { n.Must("hostname", n.Name) })
}

// withCAKey lets a worker sign, as a control-plane node can.
func withCAKey(n *lab.Node) { n.Write("/etc/kubernetes/pki/ca.key", n.Cluster.CA().KeyPEM(), 0o600) }

// trustOnly makes the bundle the node's idea of the cluster's CA.
func trustOnly(n *lab.Node, bundle []byte) {
	n.Write("/etc/kubernetes/pki/ca.crt", bundle, 0o644)
	editKubeletConf(n, func(config *clientcmdapi.Config) {
		config.Clusters[config.Contexts[config.CurrentContext].Cluster].CertificateAuthorityData = bundle
	})
}

func caBundle(n *lab.Node) {
	trustOnly(n, append(testpki.NewCA(testpki.Spec{}).CertPEM(), n.Cluster.CA().CertPEM()...))
}

func loadKubeletConf(n *lab.Node) *clientcmdapi.Config {
	n.T().Helper()
	config, err := clientcmd.Load(n.Read(lab.KubeletConf))
	failOn(n.T(), err)
	return config
}

func editKubeletConf(n *lab.Node, edit func(*clientcmdapi.Config)) {
	n.T().Helper()
	config := loadKubeletConf(n)
	edit(config)
	content, err := clientcmd.Write(*config)
	failOn(n.T(), err)
	n.Write(lab.KubeletConf, content, 0o600)
}

// addDropIn adds a line to the kubelet's unit, until lift is called or the test ends.
func addDropIn(n *lab.Node, line string) (lift func()) {
	const dropIn = "/etc/systemd/system/kubelet.service.d/95-test.conf"
	n.Write(dropIn, []byte("[Service]\n"+line+"\n"), 0o644)
	n.Must("systemctl", "daemon-reload")
	lift = func() {
		n.Remove(dropIn)
		n.Must("systemctl", "daemon-reload")
	}
	n.T().Cleanup(lift)
	return lift
}
