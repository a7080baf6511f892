// Package testnode lays out a kubeadm node in a directory, for tests that need no kubelet, and
// stands in for its API server on loopback. A Machine adds systemd, a kubelet and static pods. Like testpki, it panics on a mistake in the test.
package testnode

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// The node's name, and paths on it.
const (
	Name          = "w1"
	KubeletConf   = "/etc/kubernetes/kubelet.conf"
	BootstrapConf = "/etc/kubernetes/bootstrap-kubelet.conf"
	CertDir       = "/var/lib/kubelet/pki"
	Current       = CertDir + "/kubelet-client-current.pem"
	Dated         = CertDir + "/kubelet-client-2020-01-01-00-00-00.pem"
)

const (
	kubeletCommand = "/usr/bin/kubelet --bootstrap-kubeconfig=" + BootstrapConf + " --kubeconfig=" + KubeletConf + " --config=" + kubeletConfig
	kubeletConfig  = "/var/lib/kubelet/config.yaml"
	unit           = "[Service]\nExecStart=" + kubeletCommand + "\n"
	runtimeSocket  = "/run/containerd/containerd.sock"
	manifests      = "/etc/kubernetes/manifests"
)

// Node is a node's files below Dir.
type Node struct {
	Dir    string
	CA     *testpki.CA
	Server string
}

// New lays out a healthy worker, with rotation on, whose kubeconfig names server.
func New(dir string, ca *testpki.CA, server string) *Node {
	n := &Node{Dir: dir, CA: ca, Server: server}
	n.Write("/etc/hostname", []byte(Name+"\n"))
	n.Write("/etc/systemd/system/kubelet.service", []byte(unit))
	n.Write("/etc/kubernetes/pki/ca.crt", ca.CertPEM())
	n.SetRotation(true)
	n.Store(n.Mint(-testpki.Day, testpki.Year).PEM())
	n.Point(Current, Current)
	return n
}

// Path is where this process finds a path of the node.
func (n *Node) Path(path string) string { return filepath.Join(n.Dir, path) }

// Read returns a file's content. It follows links as the node would.
func (n *Node) Read(path string) []byte {
	return must(os.ReadFile(must(securejoin.SecureJoin(n.Dir, path))))
}

// Write replaces whatever is at path with a private file.
func (n *Node) Write(path string, content []byte) {
	n.makeRoom(path)
	check(os.WriteFile(n.Path(path), content, 0o600))
}

// Symlink replaces whatever is at path with a link.
func (n *Node) Symlink(target, path string) {
	n.makeRoom(path)
	check(os.Symlink(target, n.Path(path)))
}

// Remove deletes whatever is at path.
func (n *Node) Remove(path string) { check(os.RemoveAll(n.Path(path))) }

func (n *Node) makeRoom(path string) {
	n.Remove(path)
	check(os.MkdirAll(filepath.Dir(n.Path(path)), 0o755))
}

// Mint issues the node a pair that starts at now+start.
func (n *Node) Mint(start, lifetime time.Duration) testpki.Pair {
	return n.CA.Issue(testpki.Node(Name, time.Now().Add(start), time.Now().Add(start+lifetime)))
}

// SetRotation writes the kubelet's configuration.
func (n *Node) SetRotation(on bool) {
	n.Write(kubeletConfig,
		fmt.Appendf(nil, "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncontainerRuntimeEndpoint: unix://%s\nstaticPodPath: %s\nrotateCertificates: %t\n", runtimeSocket, manifests, on))
}

// Store makes content the only thing in the kubelet's store.
func (n *Node) Store(content []byte) {
	n.Remove(CertDir)
	n.Write(Dated, content)
	n.Symlink(Dated, Current)
}

// Point makes kubelet.conf name files.
func (n *Node) Point(cert, key string) {
	n.WriteKubeconfig(KubeletConf, clientcmdapi.AuthInfo{ClientCertificate: cert, ClientKey: key})
}

// Embed makes kubelet.conf hold a pair.
func (n *Node) Embed(pair testpki.Pair) {
	n.WriteKubeconfig(KubeletConf, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
}

// WriteKubeconfig writes a kubeconfig for the node's cluster, with kubeadm's names.
func (n *Node) WriteKubeconfig(path string, user clientcmdapi.AuthInfo) {
	const userName, contextName = "system:node:" + Name, "system:node:" + Name + "@kubernetes"
	n.Write(path, must(clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"kubernetes": {Server: n.Server, CertificateAuthorityData: n.CA.CertPEM()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{userName: &user},
		Contexts:       map[string]*clientcmdapi.Context{contextName: {Cluster: "kubernetes", AuthInfo: userName}},
		CurrentContext: contextName,
	})))
}

// GiveCAKey puts the CA's key on the node, as a control-plane node has it.
func (n *Node) GiveCAKey() { n.Write("/etc/kubernetes/pki/ca.key", n.CA.KeyPEM()) }

// Snapshot describes every entry below the directories by content, mode and time stamp.
func (n *Node) Snapshot(dirs ...string) map[string]string {
	entries := map[string]string{}
	for _, dir := range dirs {
		_ = filepath.WalkDir(n.Path(dir), func(host string, entry fs.DirEntry, err error) error { // a directory may be missing
			if err != nil {
				return err
			}
			info := must(entry.Info())
			var content []byte
			if info.Mode().IsRegular() {
				content = must(os.ReadFile(host))
			}
			target, _ := os.Readlink(host)
			entries[must(filepath.Rel(n.Dir, host))] = fmt.Sprintf("%v %v %q %x", info.Mode(), info.ModTime(), target, sha256.Sum256(content))
			return nil
		})
	}
	return entries
}

func check(err error) {
	if err != nil {
		panic(fmt.Errorf("testnode: %w", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
