package ledger

import (
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/secrets"
)

// Keys are kept only in directories that "kubeadm reset" empties. docs/state.md gives the reason for each.
const (
	// NodeKeyDir is for the node's own keys. Pods that mount the kubelet's directory can read it, as they can the originals.
	NodeKeyDir = constants.KubeletRunDirectory + "/kubeadm-finalize"
	// otherKeyDir is for any other key, such as the one in admin.conf. The kubelet ignores a name that starts with a dot.
	otherKeyDir = manifestDir + "/.kubeadm-finalize"
	// spareKeyDir takes the place of otherKeyDir while a control plane's manifests are moved away.
	spareKeyDir = pkiDir + "/.kubeadm-finalize"

	manifestDir = constants.KubernetesDir + "/" + constants.ManifestsSubDirName
	pkiDir      = constants.KubernetesDir + "/" + constants.DefaultCertificateDir
)

var keyDirs = []string{NodeKeyDir, otherKeyDir, spareKeyDir}

// EmptiedByReset reports whether path leads into the kubelet's directory, which "kubeadm reset" empties.
func EmptiedByReset(root hostfs.Root, path string) bool {
	dir, dirErr := root.Resolve(constants.KubeletRunDirectory)
	resolved, err := root.Resolve(path)
	return dirErr == nil && err == nil && strings.HasPrefix(resolved+"/", dir+"/")
}

// keyDirFor chooses a directory for the backup of these edits, so that the backup exposes their keys to no additional
// pod.
func (f Ledger) keyDirFor(edits []change.Edit) string {
	holdsOtherKey := func(edit change.Edit) bool {
		if EmptiedByReset(f.Root, filepath.Dir(edit.Path)) {
			return false // whoever can read NodeKeyDir can read the original
		}
		return !secrets.In(edit.Before.Data).OnlyNodeKeys() || !secrets.In(edit.After.Data).OnlyNodeKeys()
	}
	if slices.ContainsFunc(edits, holdsOtherKey) {
		return f.dirForOtherKeys()
	}
	return NodeKeyDir
}

func (f Ledger) dirForOtherKeys() string {
	// Operators rename the directory of the manifests to stop a control plane. If we created it again,
	// the "mv" that renames it back would put the manifests into a subdirectory instead.
	if !f.Root.Exists(manifestDir) && f.Root.Exists(filepath.Join(pkiDir, constants.APIServerCertName)) {
		return spareKeyDir
	}
	return otherKeyDir
}

// makePrivateDir creates a directory that only root may enter.
func makePrivateDir(root hostfs.Root, dir string) error {
	host, err := root.HostPath(dir)
	if err != nil {
		return err
	}
	return change.ExplainRefusal(root, dir, hostfs.PathError("create", dir, change.MakeDir(host, 0o700)))
}
