// Package ondisk takes a read-only snapshot of the files on a node that affect the kubelet's credential.
package ondisk

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// DefaultPKIDir is where kubeadm keeps the cluster's certificates.
var DefaultPKIDir = filepath.Join(constants.KubernetesDir, constants.DefaultCertificateDir)

// Snapshot is a node's files at one moment.
type Snapshot struct {
	Kubeconfig Kubeconfig
	Bootstrap  Kubeconfig
	Store      Store
	Recovery   Recovery

	Endpoint kube.Endpoint       // Server is empty when no file names one
	Roots    []*x509.Certificate // the CAs with which the kubelet verifies the API server
	PKIDir   string
	CA       *pki.Pair // nil without the key
	CAErr    error

	// Detour says that Endpoint is not the server in the kubeconfig, but another address of the same cluster's API
	// server.
	Detour bool
	// Moved says that the operator has named a new server or CA for the kubeconfig, and Endpoint has those.
	Moved bool
	// Assumed says that Roots and Endpoint have the AssumedCAs of the options, which the kubeconfig lacks.
	Assumed bool
	// StaleCAs are the CAs that the kubeconfig embeds, if GoodCAFile has a newer version of one of them. Roots then has
	// the newer version.
	StaleCAs   []*x509.Certificate
	GoodCAFile string

	Serving  Serving
	ClientCA pki.Examined // its path is "" if the kubelet has none

	ControlPlane bool // the node holds an API server's certificate or manifest

	verified map[chainQuestion]bool

	clientCAIsKubeadms bool // the kubelet's clientCAFile leads to kubeadm's default ca.crt
}

type chainQuestion struct {
	pair   *pki.Pair
	second int64
}

// Options are the operator's settings, which take precedence over the node's files.
type Options struct {
	PKIDir    string
	APIServer string // for a node whose kubeconfig is lost, or names a server that only a running kubelet provides
	Detour    bool   // use APIServer although the kubeconfig names one

	// NewServer and NewCA, which is PEM, are to replace those in the kubeconfig.
	NewServer string
	NewCA     []byte
	// AssumedCAs are used in place of the kubeconfig's CAs, when the kubeconfig is about to get them.
	AssumedCAs pki.Bundle
}

// Read takes the snapshot. Damage that a repair can fix is recorded in the snapshot, and is not an error.
func Read(root hostfs.Root, kubelet launch.Settings, options Options) (*Snapshot, error) {
	store, err := readStore(root, kubelet.CertDir)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := readKubeconfig(root, kubelet.Kubeconfig, store.Current.Path)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Store: store, Recovery: readRecovery(root, store.Dir), Kubeconfig: kubeconfig, PKIDir: PKIDir(root, kubelet, options.PKIDir)}
	// This is not an error yet, because a node whose kubeconfig needs no rewrite can still be checked and repaired.
	snapshot.Kubeconfig.notOurs = snapshot.checkKubeconfigIsOurs(root, kubelet)
	snapshot.Kubeconfig.serverGiven = options.APIServer != "" || options.NewServer != ""

	// A bootstrap file is a source of certificates even if the kubelet is not told about it.
	bootstrapPath := kubelet.BootstrapKubeconfig
	if bootstrapPath == "" {
		bootstrapPath = kubeadmBootstrapConf
	}
	snapshot.Bootstrap = ReadKubeconfig(root, bootstrapPath)
	snapshot.CA, snapshot.CAErr = pki.LoadCA(root, filepath.Join(snapshot.PKIDir, constants.CACertAndKeyBaseName))

	snapshot.clientCAIsKubeadms = kubelet.ClientCAFile != "" && root.SameFile(kubelet.ClientCAFile, filepath.Join(DefaultPKIDir, constants.CACertName))
	snapshot.ControlPlane = IsControlPlane(root, kubelet, snapshot.PKIDir)

	snapshot.Endpoint = snapshot.findEndpoint(root, options.APIServer)
	if len(snapshot.Endpoint.CA) == 0 {
		// Even where the kubeconfig skips verification, we do not.
		snapshot.Endpoint.CA, _ = root.ReadFile(snapshot.CAFile())
	}
	snapshot.Roots, _ = certutil.ParseCertsPEM(snapshot.Endpoint.CA)
	snapshot.Endpoint.Variables, snapshot.Bootstrap.Endpoint.Variables = kubelet.Proxy, kubelet.Proxy

	snapshot.Serving = ReadServing(root, kubelet)
	if kubelet.ClientCAFile != "" {
		snapshot.ClientCA = pki.Examine(root, ClientCAName, kubelet.ClientCAFile, "")
	}
	if root.OutOfView(kubelet.ClientCAFile) {
		snapshot.ClientCA.Err = pki.ErrOutOfView
	}
	if serving := &snapshot.Serving; serving.Source == Configured && (root.OutOfView(serving.Path) || root.OutOfView(serving.KeyPath)) {
		serving.Chain, serving.Err, serving.Fatal = nil, pki.ErrOutOfView, nil
	}
	snapshot.refreshCAs(pki.Examine(root, pki.ClusterCA, snapshot.CAFile(), ""), snapshot.ClientCA)
	snapshot.redirect(options)
	return snapshot, nil
}

// IsControlPlane reports whether the node holds an API server's certificate or manifest.
func IsControlPlane(root hostfs.Root, kubelet launch.Settings, pkiDir string) bool {
	return root.Exists(filepath.Join(pkiDir, constants.APIServerCertName)) ||
		kubelet.StaticPodPath != "" && root.Exists(constants.GetStaticPodFilepath(constants.KubeAPIServer, kubelet.StaticPodPath))
}

// refreshCAs looks for a CA that was extended after the kubeconfig got its copy.
func (s *Snapshot) refreshCAs(files ...pki.Examined) {
	embedded := s.Kubeconfig.EmbeddedCAs()
	for _, file := range files {
		if refreshed, stale := pki.Refresh(embedded, file.Chain); stale && s.Kubeconfig.Err == nil {
			s.StaleCAs, s.GoodCAFile = embedded, file.Path
			s.Roots, s.Endpoint.CA = refreshed, pki.EncodeChain(refreshed)
			return
		}
	}
}

// redirect sends all requests to the server, and with the CA, that the operator has given. Nothing is then changed
// unless those work.
func (s *Snapshot) redirect(options Options) {
	s.Moved = options.NewServer != "" || options.NewCA != nil
	s.Assumed = options.AssumedCAs != nil
	if s.Assumed {
		s.Roots, s.Endpoint.CA = options.AssumedCAs, pki.EncodeChain(options.AssumedCAs)
	}
	if options.NewCA != nil {
		s.Endpoint.CA, s.StaleCAs = options.NewCA, nil
		s.Roots, _ = certutil.ParseCertsPEM(options.NewCA) // the caller has checked it
	}
	switch {
	case options.NewServer != "":
		s.Endpoint.Server = options.NewServer
	case options.Detour:
		s.Endpoint.Server, s.Detour = options.APIServer, true
	}
}

// PKIDir returns the directory of the cluster's CA. A given directory comes first, and then kubeadm's default.
//
// The directory of the kubelet's client CA is used instead of the default in two cases. One is that the default has no
// ca.crt, as under kubespray and minikube. The other is that it is another name for the default, because the manifests
// then use that name.
func PKIDir(root hostfs.Root, kubelet launch.Settings, given string) string {
	switch {
	case given != "":
		return given
	case filepath.Base(kubelet.ClientCAFile) != constants.CACertName || filepath.Dir(kubelet.ClientCAFile) == DefaultPKIDir:
	case !root.Exists(filepath.Join(DefaultPKIDir, constants.CACertName)) || root.SameFile(filepath.Dir(kubelet.ClientCAFile), DefaultPKIDir):
		return filepath.Dir(kubelet.ClientCAFile)
	}
	return DefaultPKIDir
}

// findEndpoint prefers the kubelet's own server, and looks further only if that is lost.
func (s *Snapshot) findEndpoint(root hostfs.Root, given string) kube.Endpoint {
	switch {
	case s.Kubeconfig.Err == nil:
		return s.Kubeconfig.Endpoint
	case given != "":
		return kube.Endpoint{Server: given}
	case s.Kubeconfig.Endpoint.Server != "":
		return s.Kubeconfig.Endpoint
	case s.Bootstrap.Err == nil:
		return s.Bootstrap.Endpoint
	}
	// The controller manager's file names the local API server, as a control-plane kubelet's does.
	for _, name := range []string{constants.ControllerManagerKubeConfigFileName, constants.AdminKubeConfigFileName} {
		if other := ReadKubeconfig(root, filepath.Join(constants.KubernetesDir, name)); other.Err == nil {
			return other.Endpoint
		}
	}
	return kube.Endpoint{}
}

// IsFromClusterCA reports whether the certificate chains to the cluster's CA. The result is cached, because one
// diagnosis asks dozens of times.
func (s *Snapshot) IsFromClusterCA(pair *pki.Pair, now time.Time) bool {
	question := chainQuestion{pair, now.Unix()}
	answer, known := s.verified[question]
	if !known {
		if s.verified == nil || len(s.verified) > maxArchive { // a search must not keep every certificate in memory
			s.verified = map[chainQuestion]bool{}
		}
		answer = pair.ChainsTo(s.Roots, now)
		s.verified[question] = answer
	}
	return answer
}

// CAFile is the path of ca.crt.
func (s *Snapshot) CAFile() string { return filepath.Join(s.PKIDir, constants.CACertName) }

// ClientCALost reports whether the kubelet would exit because it cannot load its clientCAFile.
func (s *Snapshot) ClientCALost() bool { return s.ClientCA.Err != nil && s.ClientCA.Unchecked() == nil }

// ClientCAIsACopy reports whether the clientCAFile is a worker's ca.crt. "kubeadm join" makes that
// from the same data as the kubeconfig's CA; any other clientCAFile may be meant to differ.
func (s *Snapshot) ClientCAIsACopy() bool {
	return !s.ControlPlane && s.CA == nil && len(s.Roots) > 0 && s.clientCAIsKubeadms
}

// BetterClientCA returns the CAs that a worker's ca.crt should hold, if that file is lost or is older than the
// kubeconfig's CAs. Otherwise it returns nil.
func (s *Snapshot) BetterClientCA() []*x509.Certificate {
	switch refreshed, stale := pki.Refresh(s.ClientCA.Chain, s.Roots); {
	case !s.ClientCAIsACopy():
	case s.ClientCALost():
		return s.Roots
	case stale:
		return refreshed
	}
	return nil
}

// UnknownKey returns the path of a file whose key type is too new for this program, or "". Nothing can be checked
// without reading that key.
func (s *Snapshot) UnknownKey() string {
	for _, found := range []*Credential{&s.Kubeconfig.Credential, &s.Store.Current} {
		if errors.Is(found.Err, pki.ErrUnknownKeyType) {
			return found.Path
		}
	}
	known := func(ca *x509.Certificate) bool { return ca.PublicKeyAlgorithm != x509.UnknownPublicKeyAlgorithm }
	if len(s.Roots) > 0 && !slices.ContainsFunc(s.Roots, known) {
		return s.Kubeconfig.Path
	}
	return ""
}

// CAKeyDamaged reports whether there is a CA key that cannot be used, as opposed to none.
func (s *Snapshot) CAKeyDamaged() bool { return s.CAErr != nil && !errors.Is(s.CAErr, fs.ErrNotExist) }

// Credentials lists every place that holds a certificate and key, starting with the places that the kubelet reads.
func (s *Snapshot) Credentials() []*Credential {
	all := []*Credential{&s.Kubeconfig.Credential, &s.Store.Current, &s.Store.Updated, &s.Store.Legacy}
	for i := range s.Store.Archive {
		all = append(all, &s.Store.Archive[i])
	}
	return slices.DeleteFunc(all, func(c *Credential) bool { return c.Pair == nil })
}

// Watched lists the entries that a plan depends on, and that the kubelet may change at any moment.
func (s *Snapshot) Watched() []File {
	return []File{s.Kubeconfig.File, s.Store.CurrentFile, s.Store.UpdatedFile}
}
