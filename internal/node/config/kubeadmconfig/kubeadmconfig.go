// Package kubeadmconfig reads and edits the few fields of kubeadm's configuration that matter here.
//
// kubeadm's own loader is not used: it rejects v1beta3, probes the host, and looks versions up online.
package kubeadmconfig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// The fields read here are the same in all of these.
var versions = []string{"v1beta1", "v1beta2", "v1beta3", "v1beta4", "v1"}

var kinds = []string{
	constants.InitConfigurationKind, constants.JoinConfigurationKind, constants.ClusterConfigurationKind,
	constants.UpgradeConfigurationKind, constants.ResetConfigurationKind,
}

// Config is what the file says. Fields that it leaves out are empty.
type Config struct {
	CertificatesDir string
	Validity        time.Duration // certificateValidityPeriod
	CAValidity      time.Duration // caCertificateValidityPeriod
	NodeName        string
	KubeletCertDir  string
	DryRun          bool
	Names           Names

	UpgradeApply, UpgradeNode Upgrade
}

// Names holds the fields of a ClusterConfiguration from which kubeadm derives the names in certificates.
type Names struct {
	Endpoint  string // controlPlaneEndpoint: a host, with or without a port
	DNSDomain string
	// These are certSANs, serverCertSANs and peerCertSANs. They are not validated.
	APIServer, EtcdServer, EtcdPeer []string
}

// Upgrade is what an UpgradeConfiguration says about one of kubeadm's upgrade commands.
type Upgrade struct {
	SkipRenewal bool
	DryRun      bool
}

// Read reads a file of one or more documents. Those of other components are passed over.
func Read(root hostfs.Root, path string) (Config, error) {
	const next = "correct the file, or leave out --config, which is optional because the node's own files are enough"
	data, err := root.ReadFile(path)
	if err != nil {
		return Config{}, remedy.With(err, next)
	}
	config, err := Parse(data)
	return config, remedy.With(hostfs.PathError("read", path, err), next)
}

// Parse is Read for a configuration that is not in a file, such as the one in the cluster.
func Parse(data []byte) (Config, error) {
	data = hostfs.Text(data)
	if err := yamllimit.Check(data); err != nil {
		return Config{}, err
	}
	texts, err := split(data)
	if err != nil {
		return Config{}, err
	}
	var config Config
	found := false
	for i, text := range texts {
		doc, err := decode(text)
		if err != nil {
			return Config{}, fmt.Errorf("document %d %w", i+1, err)
		}
		if doc != nil {
			found = true
			config.add(*doc)
		}
	}
	if !found {
		return Config{}, fmt.Errorf("it has no document in the API group %s", v1beta4.GroupName)
	}
	for _, dir := range []string{config.CertificatesDir, config.KubeletCertDir} {
		if dir != "" && !filepath.IsAbs(dir) {
			return Config{}, fmt.Errorf("the directory %q is not an absolute path", dir)
		}
	}
	return config, nil
}

// decode returns nil for a document that is empty or another component's, whatever its fields hold.
func decode(text []byte) (*document, error) {
	// Check each document too, because the check of the whole stream stops at a syntax error.
	if err := yamllimit.Check(text); err != nil {
		return nil, fmt.Errorf("is refused: %w", err)
	}
	var header metav1.TypeMeta
	if err := yaml.Unmarshal(text, &header); err != nil {
		return nil, yamllimit.Redact(err)
	}
	version, ours := strings.CutPrefix(header.APIVersion, v1beta4.GroupName+"/")
	switch known := slices.Contains(kinds, header.Kind); {
	case !ours && !known:
		return nil, nil
	case !ours || !slices.Contains(versions, version):
		return nil, fmt.Errorf("needs the apiVersion %s/VERSION, where VERSION is one of %s", v1beta4.GroupName, strings.Join(versions, ", "))
	case !known:
		return nil, fmt.Errorf("needs one of these kinds: %s", strings.Join(kinds, ", "))
	}
	var doc document
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return nil, yamllimit.Redact(err)
	}
	return &doc, nil
}
