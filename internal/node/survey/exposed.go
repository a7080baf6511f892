package survey

import (
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// exposedKeys lists the files that hold a private key, and that every user of the node may read.
func exposedKeys(root hostfs.Root, facts *diagnosis.Facts) []string {
	files := []string{facts.Node.Store.Current.Path}
	if kubeconfig := &facts.Node.Kubeconfig; kubeconfig.Form == ondisk.Embedded {
		files = append(files, kubeconfig.Path)
	}
	for _, found := range slices.Concat(facts.ControlPlane.Leaves, facts.ControlPlane.CAs) {
		if base, isCertificate := strings.CutSuffix(found.Path, ".crt"); isCertificate {
			files = append(files, base+".key")
		} else if found.Cert() != nil {
			files = append(files, found.Path) // a kubeconfig that embeds its key
		}
	}
	return slices.DeleteFunc(files, func(path string) bool { return !root.WorldReadable(path) })
}
