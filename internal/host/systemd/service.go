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

// ErrStartFailed means that systemd has tried to start the unit, and failed. A job that was cancelled,
// or that we did not see to its end, says nothing about the unit.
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

// connection dials again if need be: systemd hangs up when it is upgraded and executes itself anew.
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

// TryRestart is Restart, except that systemd leaves a stopped unit stopped, and lets a stop that is
// queued win. No check of ours could rule out a stop in the moment after it.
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
	// A crash loop uses up the start limit, which binds requested starts too. This call fails for a
	// stopped unit that systemd has unloaded, which has no count to clear.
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
				return fmt.Errorf("%w: its job ended as %q", ErrStartFailed, result)
			}
			return fmt.Errorf("systemd's job ended as %q", result)
		case <-watch:
			if !conn.Connected() {
				return errors.New("systemd hung up before it reported on the job")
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
	return fmt.Sprintf("see what systemd says:  systemctl status %[1]s; journalctl -u %[1]s -n 20", strings.TrimSuffix(unit, ".service"))
}
