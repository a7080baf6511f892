package survey

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

// Commands that can do without the kubelet's settings wait no longer than this for systemd.
const settingsPatience = 10 * time.Second

// Kubelet finds out how the kubelet is launched, and nothing more.
func (s Surveyor) Kubelet(ctx context.Context) (launch.Kubelet, error) {
	ctx, cancel := context.WithTimeout(ctx, settingsPatience)
	defer cancel()
	var facts diagnosis.Facts
	err := s.readKubelet(ctx, &facts)
	return facts.Kubelet, err
}

// PKIDir returns the directory of kubeadm's CAs. It also works on a machine without a kubelet.
func (s Surveyor) PKIDir(ctx context.Context) string {
	var kubelet launch.Kubelet
	if s.Node.PKIDir == "" && !s.Root.Exists(ondisk.DefaultPKIDir) {
		kubelet, _ = s.Kubelet(ctx) // only a hint
	}
	return ondisk.PKIDir(s.Root, kubelet.Settings, s.Node.PKIDir)
}

const startUpSocket = "/var/lib/kubelet/device-plugins/kubelet.sock"

// StartUpOf corrects LastStartUp for a kubelet that was started at startedAt. If the clock has been set forward since,
// as happens soon after a boot, the socket seems older than the process. But nobody listens on an earlier kubelet's socket.
func (s Surveyor) StartUpOf(ctx context.Context, startedAt, lastStartUp time.Time) time.Time {
	host, err := s.Root.HostPath(startUpSocket)
	if now := s.Now(); err == nil && !lastStartUp.IsZero() && diagnosis.MayBeStarting(startedAt, lastStartUp, now) {
		if connection, err := machine.Dial(ctx, "unix", host); err == nil {
			connection.Close()
			return now
		}
	}
	return lastStartUp
}

// LastStartUp returns when a kubelet last finished starting, or zero if that is unknown.
//
// A renewed Lease does not show this. The kubelet acquires its Lease first, and may still exit while it starts its
// container manager, for example because the CPU manager policy has changed. The container manager's last step is to
// create the device plugin socket again, which is also how device plugins notice a restart. That step needs no CNI,
// and the socket's path does not depend on --root-dir.
func LastStartUp(root hostfs.Root) time.Time {
	info, err := root.Stat(startUpSocket)
	if err != nil {
		return time.Time{} // the kubelet then counts as started once it has run for long enough
	}
	return info.ModTime()
}

func (s Surveyor) readKubelet(ctx context.Context, facts *diagnosis.Facts) error {
	unit, err := systemd.Connect(ctx, s.Root)
	switch {
	case err == nil:
		defer unit.Close()
		status, err := unit.Status(ctx)
		if err != nil {
			return err
		}
		facts.Unit = &status
	case !errors.Is(err, systemd.ErrNoManager):
		return err
	}
	if facts.Kubelet, err = launch.Read(ctx, s.Root, unit, s.Launch); err != nil {
		return err
	}
	if facts.LastStartUp = LastStartUp(s.Root); facts.Kubelet.Process != nil {
		facts.LastStartUp = s.StartUpOf(ctx, facts.Kubelet.Process.StartedAt, facts.LastStartUp)
	}
	if s.AfterUpgrade {
		facts.Upgrade = s.lookAtUpgrade(ctx, unit, facts.Kubelet.Rotation)
	}
	assumed := slices.ContainsFunc(facts.Kubelet.Warnings, func(w launch.Warning) bool { return w.Kind == launch.Assumed })
	if assumed && s.Launch.KubeletCertDir == "" && s.ConfiguredCertDir != "" {
		facts.Kubelet.CertDir = s.ConfiguredCertDir
	}
	return nil
}
