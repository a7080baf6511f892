package controlplane

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

var (
	// outputFlags name files that a pod writes.
	outputFlags = []string{"audit-log-path", "log-file", "log-outputs"}
	// reloadedCAFlags name CA files that a pod reads again while it runs.
	reloadedCAFlags = []string{"client-ca-file", "requestheader-client-ca-file"}
	// signerFlags name the files with which the controller manager signs. It also reloads these while it runs.
	signerFlags = []string{"cluster-signing-cert-file", "cluster-signing-key-file"}
	// etcdTrustFlags name the CAs with which etcd and the API server verify each other. Both read them only at startup.
	etcdTrustFlags = []string{"trusted-ca-file", "peer-trusted-ca-file", "etcd-cafile"}
)

// caOfFlag says which CA a flag of one of kubeadm's pods is about.
func caOfFlag(flag string) string {
	switch {
	case slices.Contains(etcdTrustFlags, flag):
		return pki.EtcdCA
	case flag == "requestheader-client-ca-file":
		return pki.FrontProxyCA
	case slices.Contains([]string{"client-ca-file", "root-ca-file", "kubelet-certificate-authority"}, flag),
		strings.HasPrefix(flag, "cluster-signing-") && strings.HasSuffix(flag, "cert-file"):
		return pki.ClusterCA
	}
	return ""
}

// CAFiles returns the files from which the pod reads the named CA. They are kubeadm's own files, unless somebody has
// pointed a flag at a copy, as Kubernetes' guide to a manual CA rotation does.
func (p Pod) CAFiles(name string) (paths []string) {
	for _, file := range p.namedFiles() {
		if caOfFlag(file.flag) == name {
			paths = append(paths, file.path)
		}
	}
	return paths
}

// namedFile is a file on the node that a pod's command line names.
type namedFile struct{ flag, path string }

// namedFiles finds each path in the pod's flags and environment variables, as in --config=/a, --config /a or
// --tls-sni-cert-key=/a,/b:name. It skips a path outside every volume, because that file is part of the image.
func (p Pod) namedFiles() (files []namedFile) {
	var flag string
	for _, value := range slices.Concat(slices.Sorted(maps.Values(p.variables)), p.Command) {
		if strings.HasPrefix(value, "-") {
			flag, value, _ = strings.Cut(strings.TrimLeft(value, "-"), "=")
		}
		for inContainer := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ':' }) {
			if path, mounted := p.onNode(inContainer); mounted && !slices.Contains(outputFlags, flag) {
				files = append(files, namedFile{flag, path})
			}
		}
	}
	return files
}

// ReadOnce returns the resolved paths of the files that the pod reads only at startup: the files that its flags name,
// and the files that it mounts individually. Such a mount keeps showing the old file after a new one is renamed into
// place. In a mounted directory only the named files count, because we cannot know which others the pod reads.
func (p Pod) ReadOnce(root hostfs.Root) (files []string) {
	paths := slices.Collect(maps.Values(p.mounts))
	for _, file := range p.namedFiles() {
		if p.IsAddOn() || !slices.Contains(reloadedCAFlags, file.flag) && !slices.Contains(signerFlags, file.flag) {
			paths = append(paths, file.path)
		}
	}
	for _, path := range paths {
		if resolved, err := root.Resolve(path); err == nil {
			files = append(files, resolved)
		}
	}
	return files
}

// OnNode returns the path on the node of a file that the pod's flags name.
func (p Pod) OnNode(inContainer string) string {
	if path, mounted := p.onNode(inContainer); mounted {
		return path
	}
	return inContainer
}

// onNode translates a path in the container to the path on the node, using the innermost volume that contains it.
func (p Pod) onNode(inContainer string) (path string, mounted bool) {
	inContainer = filepath.Clean(inContainer)
	for dir := inContainer; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if source, mounted := p.mounts[dir]; mounted {
			return source + strings.TrimPrefix(inContainer, dir), true
		}
	}
	return "", false
}

// ChangedInputs lists the files that a restart would load and that changed between from and to. It considers the pod's
// manifest and the files that the pod names. A file that cannot be examined, such as a deleted one, counts as changed.
// It skips the inventory's certificates and keys, which we check separately, and usable CAs and CA keys that the
// running pod reloads.
func (p Pod) ChangedInputs(root hostfs.Root, inventory Inventory, from, to time.Time) (changed []string) {
	for _, file := range append([]namedFile{{path: p.Manifest}}, p.namedFiles()...) {
		if info, err := root.Stat(file.path); err == nil && !info.Mode().IsRegular() || err != nil && root.OutOfView(file.path) {
			continue // a data directory or a socket, or a file that the agent's pod does not mount
		}
		if isNew, err := root.ChangedBetween(file.path, from, to); err == nil && (!isNew || inventory.judgesItself(root, file)) {
			continue
		}
		if !slices.Contains(changed, file.path) {
			changed = append(changed, file.path)
		}
	}
	return changed
}

// judgesItself reports whether the inventory checks the file, so that a change to it need not postpone a restart.
func (i Inventory) judgesItself(root hostfs.Root, file namedFile) bool {
	isLeaf := func(leaf Certificate) bool {
		return leaf.Cert() != nil && (root.SameFile(file.path, leaf.Path) || root.SameFile(file.path, strings.TrimSuffix(leaf.Path, ".crt")+".key"))
	}
	isCA := func(ca Certificate) bool { return ca.Cert() != nil && root.SameFile(file.path, ca.Path) }
	isSigner := func(ca Certificate) bool {
		base := strings.TrimSuffix(ca.Path, ".crt")
		if !root.SameFile(file.path, ca.Path) && !root.SameFile(file.path, base+".key") {
			return false
		}
		_, err := pki.LoadCA(root, base)
		return err == nil
	}
	isCopy := func() bool {
		original := i.CA(caOfFlag(file.flag))
		return original.Cert() != nil && pki.Bundle(original.Chain).Equal(pki.Examine(root, "", file.path, "").Chain)
	}
	return slices.ContainsFunc(i.Leaves, isLeaf) ||
		slices.Contains(reloadedCAFlags, file.flag) && (slices.ContainsFunc(i.CAs, isCA) || isCopy()) ||
		slices.Contains(signerFlags, file.flag) && (slices.ContainsFunc(i.CAs, isSigner) || isCopy())
}

// StagedCA is a CA file whose key has changed since a pod that reads it started, while the node's certificates are
// still from the previous CA. It means that someone has started or prepared a CA change.
type StagedCA struct {
	Path, Pod string
	// NotLoaded says that the pod still trusts only the previous CA, so the certificates from that CA still work.
	NotLoaded bool
}

// StagedCAs lists the staged CAs that the pod reads. startedAt is when its process started.
func (p Pod) StagedCAs(root hostfs.Root, inventory Inventory, startedAt, now time.Time) (staged []StagedCA) {
	for _, ca := range inventory.CAs {
		// A certificate from this CA that is older than the process shows that the key is the same, as after an extension.
		sameKey := slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool {
			return leaf.TrustFile == ca.Path && leaf.Issuer != nil && leaf.WrittenAt.Before(startedAt)
		})
		orphans := slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool { return leaf.TrustFile == ca.Path && leaf.Issuer == nil })
		// During a rotation the file still has the previous CA, so a certificate without an issuer is itself at fault.
		rotating := len(ca.Chain) > 1 && (pki.Succeeds(ca.Chain[0], ca.Chain[1]) || pki.Succeeds(ca.Chain[1], ca.Chain[0]))
		if sameKey || rotating || !orphans {
			continue
		}
		if isNew, err := root.ChangedBetween(ca.Path, startedAt, now); err == nil && !isNew {
			continue
		}
		for _, file := range p.namedFiles() {
			if root.SameFile(file.path, ca.Path) {
				staged = append(staged, StagedCA{ca.Path, p.Name, slices.Contains(etcdTrustFlags, file.flag)})
			}
		}
	}
	return staged
}
