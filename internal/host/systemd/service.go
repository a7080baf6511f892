// Package systemd talks to systemd about the kubelet's unit, and about our own.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Name is the kubelet's unit.
const Name = "kubelet.service"

// ErrNoManager means that no systemd answers inside the root directory, or that it has no kubelet unit.
var ErrNoManager = errors.New("no service manager runs the kubelet")

// ErrStartFailed means that systemd tried to start the unit, and failed. It is not returned for a job that was canceled
// or whose result we did not see, because that says nothing about the unit.
var ErrStartFailed = errors.New("systemd could not start it")

// Unit is a connection to systemd about the kubelet.
type Unit struct {
	root hostfs.Root

	mutex  sync.Mutex
	conn   *systemd.Conn
	closed bool
}

// Connect reaches systemd through its socket inside root. The connection outlives ctx, until Close.
// A masked unit counts as none, since systemd will not start it.
func Connect(ctx context.Context, root hostfs.Root) (*Unit, error) {
	conn, err := dial(ctx, root)
	if err != nil {
		return nil, err
	}
	state, err := Manager{conn}.state(ctx, Name, "Unit", "LoadState")
	if state == "not-found" || state == "masked" {
		err = fmt.Errorf("%w: %s is %s", ErrNoManager, Name, state)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Unit{root: root, conn: conn}, nil
}

// Close ends the connection.
func (u *Unit) Close() {
	if u == nil {
		return
	}
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.closed = true
	u.conn.Close()
}

// connection reconnects if necessary. systemd closes its connections when it re-executes itself after an upgrade.
func (u *Unit) connection(ctx context.Context) (*systemd.Conn, error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.closed || u.conn.Connected() {
		return u.conn, nil
	}
	conn, err := dial(ctx, u.root)
	if err != nil {
		return nil, err
	}
	u.conn.Close()
	u.conn = conn
	return conn, nil
}

// Restart queues one restart job, which survives this process, and waits until systemd has run it.
// It starts a unit that is not running.
func (u *Unit) Restart(ctx context.Context) error {
	return restartFailed(u.runJob(ctx, (*systemd.Conn).RestartUnitContext, "replace"))
}

// TryRestart is like Restart, but systemd leaves a stopped unit stopped, and does not replace a queued stop job.
// Checking the state ourselves would race with a stop that comes just after the check.
func (u *Unit) TryRestart(ctx context.Context) error {
	return restartFailed(u.runJob(ctx, (*systemd.Conn).TryRestartUnitContext, "fail"))
}

func restartFailed(err error) error {
	if err == nil {
		return nil
	}
	return remedy.With(fmt.Errorf("cannot restart %s: %w", Name, err), inspect(Name))
}

// jobMethod is one of go-systemd's methods that queue a job.
type jobMethod func(conn *systemd.Conn, ctx context.Context, unit, mode string, done chan<- string) (int, error)

func (u *Unit) runJob(ctx context.Context, queue jobMethod, mode string) error {
	conn, err := u.connection(ctx)
	if err != nil {
		return err
	}
	// A crash loop exhausts systemd's start limit, which also blocks the starts that we request. The error is ignored:
	// this call fails for a stopped unit that systemd has unloaded, and such a unit has no counter to reset.
	_ = conn.ResetFailedUnitContext(ctx, Name)
	return awaitJob(ctx, conn, queue, Name, mode)
}

func awaitJob(ctx context.Context, conn *systemd.Conn, queue jobMethod, unit, mode string) error {
	done := make(chan string, 1)
	if _, err := queue(conn, ctx, unit, mode, done); err != nil {
		return err
	}
	for watch := time.Tick(time.Second); ; {
		select {
		case result := <-done:
			switch result {
			case "done":
				return nil
			case "failed", "timeout":
				return fmt.Errorf("%w: its job ended with the result %q", ErrStartFailed, result)
			}
			return fmt.Errorf("systemd's job ended with the result %q", result)
		case <-watch:
			if !conn.Connected() {
				return errors.New("systemd closed the connection before it reported the result of the job")
			}
		case <-ctx.Done():
			return fmt.Errorf("systemd has not finished the job: %w", context.Cause(ctx))
		}
	}
}

func unanswered(err error) error { return unansweredAbout(Name, err) }

func unansweredAbout(unit string, err error) error {
	return remedy.With(fmt.Errorf("cannot ask systemd about %s: %w", unit, err), inspect(unit))
}

func inspect(unit string) string {
	return fmt.Sprintf("to see what systemd reports:  systemctl status %[1]s; journalctl -u %[1]s -n 20", strings.TrimSuffix(unit, ".service"))
}
