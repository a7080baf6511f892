package controlplane

import (
	"bytes"
	"iter"
	"path"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// maxHomes limits the search. More home directories than this suggest that /home is on a file server, so it is not
// searched.
const maxHomes = 200

// StaleCopy is a kubeconfig that holds an earlier certificate of admin.conf or super-admin.conf.
type StaleCopy struct {
	Path, Original string
	Expires        time.Time
}

// StaleCopies finds outdated copies in ~/.kube/config, where kubeadm tells users to put one. The result is only a hint,
// so unreadable files are skipped.
func (i Inventory) StaleCopies(root hostfs.Root) (stale []StaleCopy) {
	for file, config := range UserKubeconfigs(root) {
		for _, user := range config.AuthInfos {
			chain, err := certutil.ParseCertsPEM(user.ClientCertificateData)
			for _, original := range []Certificate{i.Leaf(constants.AdminKubeConfigFileName), i.Leaf(constants.SuperAdminKubeConfigFileName)} {
				own := original.Cert()
				if err == nil && own != nil && bytes.Equal(chain[0].RawSubject, own.RawSubject) && pki.SameIssuer(chain[0], own) && chain[0].NotAfter.Before(own.NotAfter) {
					stale = append(stale, StaleCopy{file, original.Path, chain[0].NotAfter})
				}
			}
		}
	}
	return stale
}

// UserKubeconfigs yields the path and content of .kube/config in each home directory. It never opens a file that a
// kubeconfig refers to, because any user can write such a kubeconfig and we run as root.
func UserKubeconfigs(root hostfs.Root) iter.Seq2[string, *clientcmdapi.Config] {
	homes := []string{"/root"}
	entries, _ := root.ReadDir("/home", maxHomes)
	for _, entry := range entries {
		homes = append(homes, path.Join("/home", entry.Name()))
	}
	return func(yield func(string, *clientcmdapi.Config) bool) {
		for _, home := range homes {
			file := path.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)
			data, err := root.ReadFile(file)
			if err != nil || yamllimit.Check(data) != nil {
				continue
			}
			if config, err := clientcmd.Load(data); err == nil && !yield(file, config) {
				return
			}
		}
	}
}
