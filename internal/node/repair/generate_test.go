package repair_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"pgregory.net/rapid"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// generated is a node in any state, and what the generator knows about it without asking the tool.
type generated struct {
	*world
	rotation bool
}

func pick(t *rapid.T, label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func generate(t *rapid.T) generated {
	g := generated{world: newWorld(t), rotation: rapid.Bool().Draw(t, "rotation")}
	g.SetRotation(g.rotation)
	g.generateStore(t)
	g.generateKubeconfig(t)

	if rapid.Bool().Draw(t, "CA key") {
		g.GiveCAKey()
	}
	if token := pick(t, "bootstrap token", "", testnode.Token, "abcdef.wrongwrongwrong0"); token != "" {
		g.WriteKubeconfig(testnode.BootstrapConf, clientcmdapi.AuthInfo{Token: token})
	}
	g.options.Policy.Token = pick(t, "--token", "", "", testnode.Token)
	g.options.Surveyor.NodeName = pick(t, "--node-name", "", testnode.Name)
	switch pick(t, "server", "up", "up", "old", "down", "offline") {
	case "old":
		g.server.Change(func(b *testnode.Behaviour) { b.Old = true })
	case "down":
		g.server.Close()
	case "offline":
		g.options.Surveyor.Offline = true
	}
	return g
}

func (g generated) pair(t *rapid.T, label string) testpki.Pair {
	spec := testpki.Node(testnode.Name, time.Now().Add(-day), time.Now().Add(year))
	switch pick(t, label, "good", "expired", "due", "overdue", "future", "chain", "old CA", "other node", "admin", "mismatched") {
	case "expired":
		return g.Mint(-400*day, year)
	case "due":
		return g.Mint(-280*day, year)
	case "overdue":
		return g.Mint(-360*day, year)
	case "future":
		return g.Mint(year, year)
	case "chain":
		return g.CA.Intermediate(testpki.Spec{}).Issue(spec)
	case "old CA":
		return testpki.NewCA(testpki.Spec{}).Issue(spec)
	case "other node":
		spec.CommonName += "-other"
	case "admin":
		spec.CommonName, spec.Organization = "kubernetes-admin", []string{"system:masters"}
	case "mismatched":
		pair := g.CA.Issue(spec)
		pair.Key = g.CA.Issue(spec).Key
		return pair
	}
	return g.CA.Issue(spec)
}

func (g generated) generateStore(t *rapid.T) {
	content := g.pair(t, "stored pair").PEM()
	g.Store(content)
	switch pick(t, "store", "link", "link", "relative", "regular", "absent", "unlinked", "dangling", "looping", "empty", "cut off") {
	case "relative":
		g.Symlink(filepath.Base(testnode.Dated), testnode.Current)
	case "regular":
		g.Remove(testnode.Dated)
		g.Write(testnode.Current, content)
	case "absent":
		g.Remove(testnode.CertDir)
	case "unlinked":
		g.Remove(testnode.Current)
	case "dangling":
		g.Remove(testnode.Dated)
	case "looping":
		g.Symlink(testnode.Current, testnode.Current)
	case "empty":
		g.Write(testnode.Dated, nil)
	case "cut off":
		g.Write(testnode.Dated, content[:len(content)-60])
	}

	const updated = testnode.CertDir + "/kubelet-client-updated.pem"
	for i, leftover := range rapid.SliceOfN(rapid.SampledFrom([]string{"dated", "updated", "updated file", "legacy"}), 0, 2).Draw(t, "leftovers") {
		pair, dated := g.pair(t, leftover+" pair"), fmt.Sprintf("%s/kubelet-client-2019-01-01-00-00-0%d.pem", testnode.CertDir, i)
		switch leftover {
		case "dated":
			g.Write(dated, pair.PEM())
		case "updated":
			g.Write(dated, pair.PEM())
			g.Symlink(dated, updated)
		case "updated file":
			g.Write(updated, pair.PEM())
		case "legacy":
			g.Write(testnode.CertDir+"/kubelet-client.crt", pair.CertPEM())
			g.Write(testnode.CertDir+"/kubelet-client.key", pair.KeyPEM())
		}
	}
}

func (g generated) generateKubeconfig(t *rapid.T) {
	switch pick(t, "kubelet.conf", "pointer", "embedded", "files", "legacy files", "path and data", "no credential", "corrupt", "missing") {
	case "embedded":
		g.Embed(g.pair(t, "embedded pair"))
	case "files":
		pair := g.pair(t, "named pair")
		g.Write("/etc/kubernetes/node.crt", pair.CertPEM())
		g.Write("/etc/kubernetes/node.key", pair.KeyPEM())
		g.Point("node.crt", "node.key")
	case "legacy files":
		g.Point(testnode.CertDir+"/kubelet-client.crt", testnode.CertDir+"/kubelet-client.key")
	case "path and data":
		pair := g.pair(t, "embedded pair")
		g.WriteKubeconfig(testnode.KubeletConf, clientcmdapi.AuthInfo{
			ClientCertificate: testnode.Current, ClientKey: testnode.Current, ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM(),
		})
	case "no credential":
		g.Point("", "")
	case "corrupt":
		g.Write(testnode.KubeletConf, slices.Concat(g.Read(testnode.KubeletConf), []byte("\x00\x00")))
	case "missing":
		g.Remove(testnode.KubeletConf)
	}
}
