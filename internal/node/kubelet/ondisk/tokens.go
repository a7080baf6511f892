package ondisk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const (
	podsDir = constants.KubeletRunDirectory + "/pods"
	// cniDir is where network plugins such as Calico and Multus keep a copy of their token.
	cniDir = "/etc/cni"

	maxTokenDirEntries = 10_000
	maxTokenDirDepth   = 4
)

// OldTokens are the files that hold a service account token from a key that no longer signs.
type OldTokens struct {
	// OfPods are in the projected volumes of pods. Copies are those that a network plugin has made.
	OfPods, Copies []string
	Err            error
}

// FindOldTokens looks for the tokens that name this key.
func FindOldTokens(root hostfs.Root, keyID string) (found OldTokens) {
	var search func(path string, depth int) []string
	search = func(path string, depth int) (files []string) {
		info, err := root.Stat(path)
		var entries []fs.DirEntry
		var content []byte
		switch {
		case err != nil:
		case info.IsDir() && depth < maxTokenDirDepth:
			entries, err = root.ReadDir(path, maxTokenDirEntries)
		case info.Mode().IsRegular() && info.Size() <= hostfs.MaxFileSize:
			content, err = root.ReadFile(path)
		}
		if !errors.Is(err, fs.ErrNotExist) { // pods come and go
			found.Err = errors.Join(found.Err, err)
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), "..") { // the kubelet's own names for the same files
				files = append(files, search(filepath.Join(path, entry.Name()), depth+1)...)
			}
		}
		if slices.Contains(pki.SignersIn(content), keyID) {
			return []string{path}
		}
		return files
	}
	pods, err := root.ReadDir(podsDir, maxTokenDirEntries)
	if !errors.Is(err, fs.ErrNotExist) {
		found.Err = err
	}
	var ofPods []string
	for _, pod := range pods {
		ofPods = append(ofPods, search(filepath.Join(podsDir, pod.Name(), "volumes", "kubernetes.io~projected"), 0)...)
	}
	copies := search(cniDir, 0)
	slices.Sort(ofPods)
	slices.Sort(copies)
	found.OfPods, found.Copies = ofPods, copies
	return found
}
