package service

import (
	"context"
	"time"

	"github.com/godbus/dbus/v5"
)

// State is what systemd is doing with the kubelet.
type State string

// The states of the unit.
const (
	Running    State = "running"
	Restarting State = "restarting" // starting, or waiting to be started again after an exit
	Failed     State = "failed"     // systemd has given up
	Stopped    State = "stopped"    // inactive or stopping
)

// Status describes the unit at one moment.
type Status struct {
	State     State
	PID       int       // the main process, or 0
	StartedAt time.Time // when the latest main process started, even if it has exited; zero if none did
}

// Status asks for the unit's state.
func (u *Unit) Status(ctx context.Context) (Status, error) {
	all, err := u.properties(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{State: Stopped, PID: int(property[uint32](all, "MainPID"))}
	if micros := property[uint64](all, "ExecMainStartTimestamp"); micros != 0 {
		status.StartedAt = time.UnixMicro(int64(micros)) //nolint:gosec // a date fits
	}
	switch property[string](all, "ActiveState") {
	case "active", "reloading", "refreshing":
		status.State = Running
	case "activating":
		status.State = Restarting
	case "failed":
		status.State = Failed
	}
	return status, nil
}

// properties are all that systemd says of the unit. One call fetches them, so they agree with each other.
type properties map[string]any

func (u *Unit) properties(ctx context.Context) (properties, error) {
	conn, err := u.connection(ctx)
	if err != nil {
		return nil, err
	}
	all, err := conn.GetAllPropertiesContext(ctx, Name)
	if err != nil {
		return nil, unanswered(err)
	}
	return all, nil
}

// property returns the zero value for one that this version of systemd lacks.
func property[T any](all properties, name string) T {
	var value, zero T
	if raw, ok := all[name]; !ok || dbus.Store([]any{raw}, &value) != nil {
		return zero
	}
	return value
}
