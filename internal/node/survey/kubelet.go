package survey

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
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

// LastStartUp returns when a kubelet last finished starting, or zero if that is unknown.
//
// A renewed Lease does not show this. The kubelet acquires its Lease first, and may still exit while it starts its
// container manager, for example because the CPU manager policy has changed. The container manager's last step is to
// create the device plugin socket again, which is also how device plugins notice a restart. That step needs no CNI,
// and the socket's path does not depend on --root-dir.
func LastStartUp(root hostfs.Root) time.Time {
	info, err := root.Stat("/var/lib/kubelet/device-plugins/kubelet.sock")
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
	facts.LastStartUp = LastStartUp(s.Root)
	if s.AfterUpgrade {
		facts.Upgrade = s.lookAtUpgrade(ctx, unit, facts.Kubelet.Rotation)
	}
	assumed := slices.ContainsFunc(facts.Kubelet.Warnings, func(w launch.Warning) bool { return w.Kind == launch.Assumed })
	if assumed && s.Launch.KubeletCertDir == "" && s.ConfiguredCertDir != "" {
		facts.Kubelet.CertDir = s.ConfiguredCertDir
	}
	return nil
}
