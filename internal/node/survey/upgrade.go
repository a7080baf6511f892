package survey

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

const (
	regeneratedConfig = constants.KubeletRunDirectory + "/" + constants.KubeletConfigurationFileName
	// Each "kubeadm upgrade" makes a directory here, with a date or a random number after the prefix.
	backupParent = constants.KubernetesDir + "/tmp"
	backupPrefix = "kubeadm-kubelet-config"
	maxBackups   = 10_000
	// Backups this close to the last one are from tries at the same upgrade.
	sameUpgrade = 24 * time.Hour
)

// configBackup is a config.yaml that "kubeadm upgrade" has replaced.
type configBackup struct {
	path string
	hostfs.Entry
}

// beforeUpgrade works out what rotation would be with the replaced config.yaml back in its place, so
// that flags, drop-ins and another --config still count. It is nil if that cannot be determined.
func (s Surveyor) beforeUpgrade(ctx context.Context, unit *systemd.Unit) *diagnosis.BeforeUpgrade {
	backup, found := replacedConfig(s.Root)
	if !found {
		return nil
	}
	view, err := s.Root.With(regeneratedConfig, backup.Entry)
	if err != nil {
		return nil
	}
	kubelet, err := launch.Read(ctx, view, unit, s.Launch)
	if err != nil {
		return nil
	}
	return &diagnosis.BeforeUpgrade{Backup: backup.path, Rotation: kubelet.Rotation}
}

// replacedConfig passes over the backups of a repeated upgrade, which only hold kubeadm's own output.
func replacedConfig(root hostfs.Root) (configBackup, bool) {
	current, _ := root.ReadFile(regeneratedConfig)
	backups := configBackups(root)
	for _, backup := range backups {
		if backups[0].ModTime.Sub(backup.ModTime) <= sameUpgrade && !bytes.Equal(backup.Data, current) {
			return backup, true
		}
	}
	return configBackup{}, false
}

// configBackups lists those that can be read, newest first.
func configBackups(root hostfs.Root) []configBackup {
	var backups []configBackup
	folders, _ := root.ReadDir(backupParent, maxBackups)
	for _, folder := range slices.Backward(folders) {
		if !strings.HasPrefix(folder.Name(), backupPrefix) {
			continue
		}
		file := path.Join(backupParent, folder.Name(), constants.KubeletConfigurationFileName)
		if entry, err := root.Entry(file); err == nil && entry.Kind == hostfs.File {
			backups = append(backups, configBackup{file, entry})
		}
	}
	slices.SortStableFunc(backups, func(a, b configBackup) int { return b.ModTime.Compare(a.ModTime) })
	return backups
}
