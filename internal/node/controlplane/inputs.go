package controlplane

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

var (
	// outputFlags name files that a pod writes.
	outputFlags = []string{"audit-log-path", "log-file", "log-outputs"}
	// reloadedCAFlags name CA files that a pod reads again while it runs.
	reloadedCAFlags = []string{"client-ca-file", "requestheader-client-ca-file"}
	// signerFlags name the files with which the controller manager signs. It reads those again too.
	signerFlags = []string{"cluster-signing-cert-file", "cluster-signing-key-file"}
	// etcdTrustFlags name the CAs by which etcd and the API server know each other. Both read them only when they start.
	etcdTrustFlags = []string{"trusted-ca-file", "peer-trusted-ca-file", "etcd-cafile"}
)

// namedFile is a file on the node that a pod's command line names.
type namedFile struct{ flag, path string }

// namedFiles finds each path in the flags, as in --config=/a, --config /a or --tls-sni-cert-key=/a,/b:name.
// It also finds those in variables. A path that no volume covers is a part of the image, and is left out.
func (p Pod) namedFiles() (files []namedFile) {
	var flag string
	for _, value := range slices.Concat(p.variables, p.Command) {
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

// ReadOnce returns the real paths of the files that the pod reads only when it starts: those that it names, and those
// that it mounts by themselves. Such a mount keeps the old file after a new one is renamed into place. A mounted
// directory counts only for the files that are named, because it says nothing about which of them the pod reads.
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

// onNode translates a path by the innermost volume that covers it.
func (p Pod) onNode(inContainer string) (path string, mounted bool) {
	inContainer = filepath.Clean(inContainer)
	for dir := inContainer; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if source, mounted := p.mounts[dir]; mounted {
			return source + strings.TrimPrefix(inContainer, dir), true
		}
	}
	return "", false
}

// ChangedInputs lists what a restart would load that the pod has not run with: its manifest and the
// files that it names, if they have changed between from and to. A file that cannot be examined, such
// as one that is gone, counts as changed. The inventory's leaves and their keys are left out, since we
// judge them ourselves, and so is a readable CA that the running pod has reloaded.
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

func (i Inventory) judgesItself(root hostfs.Root, file namedFile) bool {
	isLeaf := func(leaf Certificate) bool {
		return leaf.Cert() != nil && (root.SameFile(file.path, leaf.Path) || root.SameFile(file.path, strings.TrimSuffix(leaf.Path, ".crt")+".key"))
	}
	isCA := func(ca Certificate) bool { return ca.Cert() != nil && root.SameFile(file.path, ca.Path) }
	return slices.ContainsFunc(i.Leaves, isLeaf) || slices.Contains(reloadedCAFlags, file.flag) && slices.ContainsFunc(i.CAs, isCA)
}

// StagedCA is a CA file that has got another key since a pod that reads it started, while the node's
// certificates are still from the previous CA. Somebody has begun a change of CAs, or prepared one.
type StagedCA struct {
	Path, Pod string
	// NotLoaded says that the pod still trusts only the previous CA, so the certificates from that CA still work.
	NotLoaded bool
}

// StagedCAs lists those that the pod reads. Its process has run since startedAt.
func (p Pod) StagedCAs(root hostfs.Root, inventory Inventory, startedAt, now time.Time) (staged []StagedCA) {
	for _, ca := range inventory.CAs {
		// A certificate from this CA that is older than the process shows that the key is the same, as after an extension.
		sameKey := slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool {
			return leaf.TrustFile == ca.Path && leaf.Issuer != nil && leaf.WrittenAt.Before(startedAt)
		})
		orphans := slices.ContainsFunc(inventory.Leaves, func(leaf Certificate) bool { return leaf.TrustFile == ca.Path && leaf.Issuer == nil })
		if sameKey || !orphans {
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
