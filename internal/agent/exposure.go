package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/secrets"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	exposureInterval = 30 * time.Second
	maxDirSize       = 10_000
)

// Confinement stops the pod of a reporting agent from running on a node where it could read a key that controls the
// whole cluster.
//
// The pod's mounts cannot prevent that. The pod needs all of /etc/kubernetes, because a mount of kubelet.conf alone
// would keep showing the old file after a replacement. And one DaemonSet cannot mask files that only some nodes have.
type Confinement struct {
	Root hostfs.Root
	// PKIDir is the cluster's certificate directory, if the operator has named one.
	PKIDir string
}

// Check returns an error if the pod can read such a key, or if that cannot be determined.
func (c Confinement) Check() error {
	path, err := c.findKey()
	switch {
	case err != nil:
		return remedy.With(fmt.Errorf("cannot determine whether this pod can read the cluster's keys: %w", err), "on the node, find out why that path cannot be read, and correct the cause")
	case path != "":
		return remedy.With(fmt.Errorf("the agent does not run on this node, because its pod could read %s, which gives control of the whole cluster", path),
			"if this is a control-plane node, restore its label:  kubectl label node NAME "+constants.LabelNodeRoleControlPlane+"=\n"+
				"if this is a worker, first check that a control-plane node or a backup already has the file; only then remove the file from the worker\n"+
				"to check this node without a pod, on the node:  kubeadm-finalize install")
	}
	return nil
}

// Watch repeats Check until it fails or ctx ends, since a key may be copied to the node at any time.
func (c Confinement) Watch(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, exposureInterval, false, func(context.Context) (bool, error) { return false, c.Check() })
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the agent was told to stop
	}
	return err
}

func (c Confinement) findKey() (string, error) {
	for _, dir := range slices.Compact([]string{constants.KubernetesDir, cmp.Or(c.PKIDir, constants.KubernetesDir)}) {
		if path, err := c.findKeyBelow(dir); path != "" || err != nil {
			return path, err
		}
	}
	return c.findKeyInBackups()
}

// findKeyBelow searches dir recursively. It does not follow links to directories, because any such directory that the
// pod can see also has a direct path.
func (c Confinement) findKeyBelow(dir string) (string, error) {
	entries, err := c.Root.ReadDir(dir, maxDirSize)
	if err != nil && !outOfReach(err) {
		return "", err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			if found, err := c.findKeyBelow(path); found != "" || err != nil {
				return found, err
			}
			continue
		}
		data, err := c.Root.ReadFile(path)
		switch {
		case outOfReach(err), errors.Is(err, hostfs.ErrNotRegular), errors.Is(err, hostfs.ErrTooLarge): // a log, for example
		case err != nil:
			return "", err
		case opensCluster(path, data):
			return path, nil
		}
	}
	return "", nil
}

func (c Confinement) findKeyInBackups() (string, error) {
	stored := ledger.Ledger{Root: c.Root}
	ids, err := stored.BackupIDs()
	if err != nil {
		return "", err
	}
	for _, id := range ids {
		backup, err := stored.Backup(id)
		if err != nil && !outOfReach(err) {
			return "", err
		}
		if slices.ContainsFunc(backup.Edits, func(edit change.Edit) bool {
			return opensCluster(edit.Path, edit.Before.Data) || opensCluster(edit.Path, edit.After.Data)
		}) {
			return backup.Path(), nil
		}
	}
	return "", nil
}

func outOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// opensCluster reports whether a file gives control of the cluster. It decides by the content if that shows whose key
// it is. Otherwise it decides by the name, which a copy such as ca.key.old still contains.
func opensCluster(path string, data []byte) bool {
	name, found := filepath.Base(path), secrets.In(data)
	named := slices.ContainsFunc([]string{
		constants.CAKeyName, "ca-key.pem", constants.ServiceAccountPrivateKeyName, constants.AdminKubeConfigFileName,
	}, func(known string) bool { return strings.Contains(name, known) })
	return found.OpensCluster() || named && !found.OnlyNodeKeys() || name == controlplane.RotationFile
}
