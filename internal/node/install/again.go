package install

import (
	"context"
	"errors"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
)

// RunAgainIn has systemd start the timer's service once more, before the timer's next regular run. It does nothing
// unless the timer is active.
func RunAgainIn(ctx context.Context, root hostfs.Root, delay time.Duration) error {
	manager, err := systemd.ConnectManager(ctx, root)
	if errors.Is(err, systemd.ErrNoManager) {
		return nil
	}
	if err != nil {
		return err
	}
	defer manager.Close()
	if active, err := manager.Active(ctx, timer); err != nil || !active {
		return err
	}
	return manager.StartLater(ctx, "kubeadm-finalize-again", service, delay)
}
