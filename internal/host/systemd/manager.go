package systemd

import (
	"context"
	"errors"
	"fmt"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// Manager is a connection to systemd about units other than the kubelet's.
type Manager struct{ conn *systemd.Conn }

// ConnectManager returns ErrNoManager if no systemd answers inside root.
func ConnectManager(ctx context.Context, root hostfs.Root) (Manager, error) {
	conn, err := dial(ctx, root)
	return Manager{conn}, err
}

// Close ends the connection.
func (m Manager) Close() { m.conn.Close() }

// Reload is "systemctl daemon-reload". It restarts nothing.
func (m Manager) Reload(ctx context.Context) error {
	if err := m.conn.ReloadContext(ctx); err != nil {
		return fmt.Errorf("systemd cannot reload its units: %w", err)
	}
	return nil
}

// ForgetFailure is "systemctl reset-failed", for a service whose last run has failed.
func (m Manager) ForgetFailure(ctx context.Context, service string) error {
	if result, err := m.Result(ctx, service); err != nil || result == Success {
		return err
	}
	if err := m.conn.ResetFailedUnitContext(ctx, service); err != nil {
		return fmt.Errorf("cannot reset the failed state of %s: %w", service, err)
	}
	return nil
}

// Start starts a unit, and waits until systemd has done so.
func (m Manager) Start(ctx context.Context, unit string) error {
	if err := awaitJob(ctx, m.conn, (*systemd.Conn).StartUnitContext, unit, "replace"); err != nil {
		return fmt.Errorf("cannot start %s: %w", unit, err)
	}
	return nil
}

// Schedule says when StartLater starts a unit.
type Schedule struct {
	// Name is that of a transient timer and its service. They disappear at a reboot, or when PartOf is stopped.
	Name, PartOf string
	// Delay is the time until the start. systemd adds a random time of up to Spread.
	Delay, Spread time.Duration
	// Repeat starts the unit again after each such time, until the timer is stopped.
	Repeat bool
}

// StartLater starts a unit after a delay. If a timer of that name is already waiting, it is left as it is.
func (m Manager) StartLater(ctx context.Context, unit string, when Schedule) error {
	microseconds := func(duration time.Duration) dbus.Variant { return dbus.MakeVariant(uint64(duration.Microseconds())) }
	description := systemd.PropDescription("Start " + unit + " again soon")
	timer := []systemd.Property{
		description,
		{Name: "PartOf", Value: dbus.MakeVariant([]string{when.PartOf})},
		{Name: "OnActiveSec", Value: microseconds(when.Delay)},
		{Name: "RandomizedDelayUSec", Value: microseconds(when.Spread)},
		{Name: "AccuracyUSec", Value: microseconds(time.Second)},
		{Name: "RemainAfterElapse", Value: dbus.MakeVariant(when.Repeat)},
	}
	if when.Repeat {
		timer = append(timer, systemd.Property{Name: "OnUnitActiveSec", Value: microseconds(when.Delay)})
	}
	_, err := m.conn.StartTransientUnitAux(ctx, when.Name+".timer", "fail", timer, []systemd.PropertyCollection{{Name: when.Name + ".service", Properties: []systemd.Property{
		// A transient timer can only start the service of its own name.
		description, systemd.PropExecStart([]string{"/bin/sh", "-c", "systemctl start --no-block " + unit + " || true"}, false),
	}}}, nil)
	if refusal, ok := errors.AsType[dbus.Error](err); err != nil && (!ok || refusal.Name != "org.freedesktop.systemd1.UnitExists") {
		return fmt.Errorf("cannot schedule another start of %s: %w", unit, err)
	}
	return nil
}

// Stop is the opposite of Start.
func (m Manager) Stop(ctx context.Context, unit string) error {
	if err := awaitJob(ctx, m.conn, (*systemd.Conn).StopUnitContext, unit, "replace"); err != nil {
		return fmt.Errorf("cannot stop %s: %w", unit, err)
	}
	return nil
}

// Active reports whether a unit is active. One that does not exist is not.
func (m Manager) Active(ctx context.Context, unit string) (bool, error) {
	state, err := m.state(ctx, unit, "Unit", "ActiveState")
	return stateOf(state) == Running, err
}

// HasBeenActive reports whether a unit has been active at any time since the boot.
func (m Manager) HasBeenActive(ctx context.Context, unit string) (bool, error) {
	var since uint64
	property, err := m.conn.GetUnitPropertyContext(ctx, unit, "ActiveEnterTimestampMonotonic")
	if err == nil {
		err = property.Value.Store(&since)
	}
	if err != nil {
		return false, unansweredAbout(unit, err)
	}
	return since != 0, nil
}

// Loaded reports whether a unit exists, is not masked, and has no error in its files.
func (m Manager) Loaded(ctx context.Context, unit string) (bool, error) {
	state, err := m.state(ctx, unit, "Unit", "LoadState")
	return state == "loaded", err
}

// Success is the Result of a service that has not failed.
const Success = "success"

// Result returns how the latest run of a service has gone so far, such as "exit-code" or "timeout".
// It is Success if the service has not run since the boot or since "systemctl reset-failed".
func (m Manager) Result(ctx context.Context, service string) (string, error) {
	return m.state(ctx, service, "Service", "Result")
}

func (m Manager) state(ctx context.Context, unit, kind, name string) (state string, err error) {
	property, err := m.conn.GetUnitTypePropertyContext(ctx, unit, kind, name)
	if err == nil {
		err = property.Value.Store(&state)
	}
	if err != nil {
		return "", unansweredAbout(unit, err)
	}
	return state, nil
}
