package install

import (
	"context"
	"errors"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
)

// following repeats the service during a rotation. It is a timer of its own, so neither a run that fails nor the
// service's time limit ends it. The times are scattered, so that the workers do not restart their kubelets together.
var following = systemd.Schedule{Name: "kubeadm-finalize-follow", PartOf: timer, Delay: 40 * time.Second, Spread: 30 * time.Second, Repeat: true}

// RunAgainIn has systemd start the timer's service once more, before the timer's next regular run. It does nothing
// unless the timer is active.
func RunAgainIn(ctx context.Context, root hostfs.Root, delay time.Duration) error {
	return whileActive(ctx, root, timer, func(manager systemd.Manager) error {
		return manager.StartLater(ctx, service, systemd.Schedule{Name: "kubeadm-finalize-again", PartOf: timer, Delay: delay})
	})
}

// RunEveryMinute has systemd start the timer's service about every minute, until RunHourly is called. It does nothing
// unless the timer is active.
func RunEveryMinute(ctx context.Context, root hostfs.Root) error {
	return whileActive(ctx, root, timer, func(manager systemd.Manager) error { return manager.StartLater(ctx, service, following) })
}

// RunHourly ends what RunEveryMinute has begun, if anything.
func RunHourly(ctx context.Context, root hostfs.Root) error {
	unit := following.Name + ".timer"
	return whileActive(ctx, root, unit, func(manager systemd.Manager) error { return manager.Stop(ctx, unit) })
}

// RunAfterBoot is for the pre-start hook. If the kubelet is about to start for the first time since the boot, it has
// systemd start the timer's service soon, because the cluster may have changed its CA while the node was off.
func RunAfterBoot(ctx context.Context, root hostfs.Root) error {
	// The timer itself may not be active yet, because it waits for the clock to be set.
	return whileEnabled(ctx, root, func(manager systemd.Manager) error {
		if started, err := manager.HasBeenActive(ctx, systemd.Name); err != nil || started {
			return err
		}
		return manager.StartLater(ctx, service, systemd.Schedule{Name: "kubeadm-finalize-boot", PartOf: timer, Delay: 20 * time.Second, Spread: 20 * time.Second})
	})
}

func whileActive(ctx context.Context, root hostfs.Root, unit string, use func(systemd.Manager) error) error {
	return whileEnabled(ctx, root, func(manager systemd.Manager) error {
		if active, err := manager.Active(ctx, unit); err != nil || !active {
			return err
		}
		return use(manager)
	})
}

func whileEnabled(ctx context.Context, root hostfs.Root, use func(systemd.Manager) error) error {
	if !Enabled(root) {
		return nil
	}
	manager, err := systemd.ConnectManager(ctx, root)
	if errors.Is(err, systemd.ErrNoManager) {
		return nil
	}
	if err != nil {
		return err
	}
	defer manager.Close()
	return use(manager)
}
