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
	// Each "kubeadm upgrade" creates a directory here, with a date or a random number after the prefix.
	backupParent = constants.KubernetesDir + "/tmp"
	backupPrefix = "kubeadm-kubelet-config"
	maxBackups   = 10_000
	// Backups within sameUpgrade of the last backup come from attempts at the same upgrade.
	sameUpgrade = 24 * time.Hour
	// kubeadm writes config.yaml just after its backup. A file that is newer than this has been edited since.
	regenerationTime = time.Minute
	// upgradedConfig is what every config.yaml that kubeadm regenerates says about rotation, unless a patch changes it.
	upgradedConfig = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nrotateCertificates: true\n"
)

// configBackup is a config.yaml that "kubeadm upgrade" has replaced.
type configBackup struct {
	path string
	hostfs.Entry
}

// lookAtUpgrade finds out whether the last "kubeadm upgrade" has turned rotation on, or whether the next one will.
// It reads the kubelet's settings with the other config.yaml in place of the current one, so that flags, drop-ins and
// a different --config still apply.
func (s Surveyor) lookAtUpgrade(ctx context.Context, unit *systemd.Unit, rotation bool) (found diagnosis.Upgrade) {
	differsWith := func(config []byte) bool {
		view, err := s.Root.With(regeneratedConfig, hostfs.Entry{Kind: hostfs.File, Data: config, Mode: 0o644})
		if err != nil {
			return false
		}
		kubelet, err := launch.Read(ctx, view, unit, s.Launch)
		return err == nil && kubelet.Rotation != rotation
	}
	if !rotation {
		found.WillTurnOn = differsWith([]byte(upgradedConfig))
	} else if backup, replaced := replacedConfig(s.Root); replaced && differsWith(backup.Data) {
		found.OffIn = backup.path
	}
	return found
}

// replacedConfig returns the config.yaml from before the last upgrade, unless the current file has been edited since.
// It skips the backups of a repeated upgrade, which only hold kubeadm's own output.
func replacedConfig(root hostfs.Root) (configBackup, bool) {
	current, _ := root.ReadFile(regeneratedConfig)
	info, err := root.Stat(regeneratedConfig)
	backups := configBackups(root)
	if err != nil || len(backups) == 0 || info.ModTime().Sub(backups[0].ModTime) > regenerationTime {
		return configBackup{}, false
	}
	for _, backup := range backups {
		if backups[0].ModTime.Sub(backup.ModTime) <= sameUpgrade && !bytes.Equal(backup.Data, current) {
			return backup, true
		}
	}
	return configBackup{}, false
}

// configBackups lists the readable backups of config.yaml, newest first.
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
