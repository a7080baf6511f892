// Package testplane breaks one thing in the files of a kubeadm control plane, and works out which connections then
// fail. It shares no code with the product. Like testpki, it panics on a mistake in the test.
package testplane

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	dir       = "/etc/kubernetes/"
	pki       = dir + "pki/"
	manifests = dir + "manifests/"
	// strangerCA is in a directory that every pod with a CA mounts.
	strangerCA = pki + "etcd/stranger.crt"
)

// Reader returns the content of a node's file.
type Reader func(path string) []byte

// Kind is what a Damage breaks.
type Kind string

// The kinds.
const (
	Name  Kind = "name"  // one name is dropped
	Key   Kind = "key"   // the key is another one
	CA    Kind = "ca"    // a stranger with the CA's name has signed the certificate
	Usage Kind = "usage" // one usage is replaced, or all are dropped
	Group Kind = "group" // the groups are dropped
	User  Kind = "user"  // the common name is another one
	Trust Kind = "trust" // a kubeconfig, or a flag, has a stranger's CA
)

// Damage is one change to one file. Some damage breaks no connection.
type Damage struct {
	Kind Kind
	// File is a path below pki without its extension, a kubeconfig's name, or for Trust "POD FLAG".
	File string
	// Pick chooses the name or the usage.
	Pick int
}

func (d Damage) String() string { return fmt.Sprintf("%s of %s, %d", d.Kind, d.File, d.Pick) }

var (
	issuers = map[string]string{
		"apiserver": "ca", "apiserver-kubelet-client": "ca", "front-proxy-client": "front-proxy-ca",
		"apiserver-etcd-client": "etcd/ca", "etcd/server": "etcd/ca", "etcd/peer": "etcd/ca", "etcd/healthcheck-client": "etcd/ca",
		"admin.conf": "ca", "super-admin.conf": "ca", "controller-manager.conf": "ca", "scheduler.conf": "ca",
	}
	kubeconfigs = []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}
	servers     = []string{"apiserver", "etcd/server", "etcd/peer"}
	leaves      = slices.Concat(kubeconfigs, servers, []string{"apiserver-kubelet-client", "front-proxy-client", "apiserver-etcd-client", "etcd/healthcheck-client"})
	targets     = map[Kind][]string{
		Name: servers, Key: append([]string{"sa.key", "sa.pub"}, leaves...), CA: leaves, Usage: leaves, User: leaves,
		Group: {"admin.conf", "super-admin.conf", "apiserver-kubelet-client"},
		Trust: append([]string{
			"kube-apiserver client-ca-file", "kube-apiserver etcd-cafile", "kube-apiserver requestheader-client-ca-file",
			"kube-controller-manager root-ca-file", "etcd trusted-ca-file", "etcd peer-trusted-ca-file",
		}, kubeconfigs...),
	}
)

// Kinds lists all kinds.
var Kinds = []Kind{Name, Key, CA, Usage, Group, User, Trust}

// Draw chooses a damage of that kind.
func Draw(random *rand.Rand, kind Kind) Damage {
	return Damage{kind, targets[kind][random.IntN(len(targets[kind]))], random.IntN(1000)}
}

// Blames returns the name by which a message must mention the damaged file.
func (d Damage) Blames() string {
	switch {
	case strings.Contains(d.File, " "):
		return strangerCA
	case strings.Contains(d.File, "."):
		return d.File
	}
	return d.File + ".crt"
}

// Edits returns the new content of each file that the damage changes.
func (d Damage) Edits(read Reader) map[string][]byte {
	stranger := testpki.NewCA(testpki.Spec{})
	pod, flag, isFlag := strings.Cut(d.File, " ")
	switch {
	case d.File == "sa.key":
		return map[string][]byte{pki + d.File: stranger.KeyPEM()}
	case d.File == "sa.pub":
		return map[string][]byte{pki + d.File: PublicKey(stranger.Pair)}
	case isFlag:
		manifest := manifests + pod + ".yaml"
		return map[string][]byte{strangerCA: stranger.CertPEM(), manifest: flagPattern(flag).ReplaceAll(read(manifest), []byte("--"+flag+"="+strangerCA))}
	case d.Kind == Trust:
		return editKubeconfig(read, d.File, func(_ *clientcmdapi.AuthInfo, cluster *clientcmdapi.Cluster) {
			cluster.CertificateAuthorityData = stranger.CertPEM()
		})
	}

	certPEM, _ := credential(read, d.File)
	block, _ := pem.Decode(certPEM)
	old := must(x509.ParseCertificate(block.Bytes))
	ca := must(testpki.LoadCA(read(pki+issuers[d.File]+".crt"), read(pki+issuers[d.File]+".key")))
	spec := testpki.Spec{CommonName: old.Subject.CommonName, Organization: old.Subject.Organization, Hosts: old.DNSNames, Usages: old.ExtKeyUsage}
	for _, ip := range old.IPAddresses {
		spec.Hosts = append(spec.Hosts, ip.String())
	}
	switch d.Kind {
	case Name:
		at := d.Pick % len(spec.Hosts)
		spec.Hosts = slices.Delete(spec.Hosts, at, at+1)
	case CA:
		ca = testpki.NewCA(testpki.Spec{CommonName: ca.Cert.Subject.CommonName})
	case Usage:
		if spec.Usages[d.Pick%len(spec.Usages)] = x509.ExtKeyUsageCodeSigning; d.Pick%5 == 0 {
			spec.Usages = []x509.ExtKeyUsage{}
		}
	case Group:
		spec.Organization = nil
	case User:
		spec.CommonName = "somebody"
	}
	var keyPEM []byte
	if pair := ca.Issue(spec); d.Kind == Key {
		keyPEM = pair.KeyPEM()
	} else {
		certPEM, keyPEM = pair.CertPEM(), pair.KeyPEM()
	}
	if !slices.Contains(kubeconfigs, d.File) {
		return map[string][]byte{pki + d.File + ".crt": certPEM, pki + d.File + ".key": keyPEM}
	}
	return editKubeconfig(read, d.File, func(user *clientcmdapi.AuthInfo, _ *clientcmdapi.Cluster) {
		user.ClientCertificateData, user.ClientKeyData = certPEM, keyPEM
	})
}

// PublicKey returns the content of sa.pub for a pair's key.
func PublicKey(pair testpki.Pair) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(pair.Key.Public()))})
}

func flagPattern(flag string) *regexp.Regexp { return regexp.MustCompile(`--` + flag + `=([\w./-]+)`) }

func loadKubeconfig(read Reader, name string) (*clientcmdapi.Config, *clientcmdapi.AuthInfo, *clientcmdapi.Cluster) {
	config := must(clientcmd.Load(read(dir + name)))
	current := config.Contexts[config.CurrentContext]
	return config, config.AuthInfos[current.AuthInfo], config.Clusters[current.Cluster]
}

func editKubeconfig(read Reader, name string, edit func(*clientcmdapi.AuthInfo, *clientcmdapi.Cluster)) map[string][]byte {
	config, user, cluster := loadKubeconfig(read, name)
	edit(user, cluster)
	return map[string][]byte{dir + name: must(clientcmd.Write(*config))}
}

func credential(read Reader, leaf string) (certPEM, keyPEM []byte) {
	if slices.Contains(kubeconfigs, leaf) {
		_, user, _ := loadKubeconfig(read, leaf)
		return user.ClientCertificateData, user.ClientKeyData
	}
	return read(pki + leaf + ".crt"), read(pki + leaf + ".key")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("testplane: %w", err))
	}
	return value
}
