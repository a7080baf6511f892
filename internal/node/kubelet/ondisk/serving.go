package ondisk

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// The names of the kubelet's other certificates, in metrics and in "certs check-expiration".
const (
	ServingName  = api.KubeletServing
	ClientCAName = "kubelet-client-ca"
)

// RotatedServingFile is the link in the certificate directory under serverTLSBootstrap.
const RotatedServingFile = "kubelet-server-current.pem"

// ServingSource is where the kubelet gets the certificate that it serves with.
type ServingSource int

// The sources.
const (
	SelfSigned ServingSource = iota // it makes kubelet.crt and kubelet.key if both are missing, and never renews them
	Configured                      // tlsCertFile
	Requested                       // serverTLSBootstrap
)

// Serving is the kubelet's serving certificate and key.
type Serving struct {
	pki.Examined
	Source  ServingSource
	KeyPath string
	// WrittenAt is zero unless the certificate could be read.
	WrittenAt time.Time
	// Fatal is why these files would make the kubelet exit, or nil. It does not consider dates or issuers.
	Fatal error
}

// ReadServing reads the files that the kubelet would use. With serverTLSBootstrap, the kubelet falls back on
// tlsCertFile until its CSR is approved.
func ReadServing(root hostfs.Root, kubelet launch.Settings) Serving {
	rotated := filepath.Join(kubelet.CertDir, RotatedServingFile)
	s := Serving{Source: SelfSigned, KeyPath: filepath.Join(kubelet.CertDir, "kubelet.key")}
	path := filepath.Join(kubelet.CertDir, "kubelet.crt")
	switch {
	case kubelet.ServerTLSBootstrap && (kubelet.ServingCertFile == "" || root.Exists(rotated)):
		s.Source, path, s.KeyPath = Requested, rotated, rotated
	case kubelet.ServingCertFile != "":
		s.Source, path, s.KeyPath = Configured, kubelet.ServingCertFile, kubelet.ServingKeyFile
	}
	s.Examined = pki.Examine(root, ServingName, path, s.KeyPath)
	if info, err := root.Stat(path); err == nil && s.Err == nil {
		s.WrittenAt = info.ModTime()
	}

	switch fault := cmp.Or(s.Err, s.KeyErr); {
	case fault == nil || s.Unchecked() != nil:
	case !s.Missing() || s.Source == Configured:
		s.Fatal = fmt.Errorf("its serving certificate %s is unusable: %w", path, fault)
	case s.Source == SelfSigned && root.Exists(s.KeyPath):
		s.Fatal = fmt.Errorf("its serving certificate %s is missing, but its key %s exists", path, s.KeyPath)
	}
	return s
}
