package systemd

import (
	"context"
	"strings"
	"time"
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
	State State
	// Stopping says that a Stopped unit has not finished stopping. A unit also passes through this state before an
	// automatic restart.
	Stopping bool
	// Exited says that a Restarting unit has ended, and is waiting for systemd to start it again.
	Exited bool
	// Restarts counts how often systemd has started the unit again by itself, since somebody last started it.
	Restarts  int
	PID       int       // the main process, or 0
	StartedAt time.Time // when the latest main process started, even if it has exited; zero if none did
}

// Status asks for the unit's state.
func (u *Unit) Status(ctx context.Context) (Status, error) {
	// The kubelet may exit between the reads of two properties, so read until two results in a row are the same.
	for previous := (Status{}); ; {
		status, err := u.status(ctx)
		if err != nil || status == previous {
			return status, err
		}
		previous = status
	}
}

func (u *Unit) status(ctx context.Context) (Status, error) {
	q, err := u.newQuery(ctx)
	if err != nil {
		return Status{}, err
	}
	var (
		active, sub   string
		pid, restarts uint32
		startedMicros uint64
	)
	ask(ctx, q, "Unit", "ActiveState", &active)
	ask(ctx, q, "Unit", "SubState", &sub)
	ask(ctx, q, "Service", "NRestarts", &restarts)
	ask(ctx, q, "Service", "MainPID", &pid)
	ask(ctx, q, "Service", "ExecMainStartTimestamp", &startedMicros)
	if err := q.Wait(); err != nil {
		return Status{}, err
	}
	status := Status{State: stateOf(active), Stopping: active == "deactivating", Exited: strings.HasPrefix(sub, "auto-restart"), Restarts: int(restarts), PID: int(pid)}
	if startedMicros != 0 {
		status.StartedAt = time.UnixMicro(int64(startedMicros))
	}
	return status, nil
}

func stateOf(activeState string) State {
	switch activeState {
	case "active", "reloading", "refreshing":
		return Running
	case "activating":
		return Restarting
	case "failed":
		return Failed
	}
	return Stopped
}
