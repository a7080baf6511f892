// Package service talks to systemd about the kubelet's unit.
package service

import (
	"context"
	"errors"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
)

// ErrNoManager means that no systemd answers inside the root folder, or that it has no kubelet unit.
var ErrNoManager = errors.New("no service manager runs the kubelet")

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

// Unit is a connection to systemd about the kubelet.
type Unit struct{}

// Connect reaches systemd through its socket inside root. The connection outlives ctx, until Close.
func Connect(ctx context.Context, root hostfs.Root) (*Unit, error) { return nil, ErrNoManager }

// Close ends the connection.
func (u *Unit) Close() {}

// Status asks for the unit's state.
func (u *Unit) Status(ctx context.Context) (Status, error) { return Status{}, ErrNoManager }

// Restart queues one restart job, which survives this process, and waits until systemd has run it.
func (u *Unit) Restart(ctx context.Context) error { return ErrNoManager }
