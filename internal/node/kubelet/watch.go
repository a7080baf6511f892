package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// watch follows the kubelet's process over several checks, to distinguish a slow start from an exit.
type watch struct {
	*Service
	unit *systemd.Unit // nil if no service manager runs the kubelet

	pid int // of the last process that was seen
	// hasExited means that a kubelet has exited since the watch began, or that systemd was already waiting to restart
	// it then.
	hasExited bool
	// starting means that the last check found no new exit, and that the kubelet may still be starting.
	starting bool
}

// look checks the process once. lacking says why the kubelet has not finished starting, and verdict is set if waiting
// longer cannot help.
func (w *watch) look(ctx context.Context) (startedAt time.Time, lacking, verdict error) {
	surveyor := w.plan.Surveyor
	lastStartUp := survey.LastStartUp(surveyor.Root)
	process, exited, err := w.find(ctx)
	if _, silent := errors.AsType[unanswered](err); silent {
		return startedAt, err, nil
	} else if err != nil {
		return startedAt, nil, err
	}
	if process != nil {
		exited, w.pid = w.pid != 0 && w.pid != process.PID, process.PID
		lastStartUp = surveyor.StartUpOf(ctx, process.StartedAt, lastStartUp)
	}
	w.hasExited = w.hasExited || exited
	w.starting = !exited && (process == nil || diagnosis.MayBeStarting(process.StartedAt, lastStartUp, surveyor.Now()))
	switch {
	case process == nil:
		return startedAt, errNotRunning, nil
	case !diagnosis.StartedUp(process.StartedAt, lastStartUp, surveyor.Now()):
		return process.StartedAt, errStartingUp, nil
	}
	return process.StartedAt, nil, nil
}

// find returns the running kubelet. If there is none, exited means that none is being started either.
func (w *watch) find(ctx context.Context) (process *proc.Process, exited bool, err error) {
	root := w.plan.Surveyor.Root
	if w.unit == nil {
		process = launch.FindProcess(root)
		return process, process == nil, nil
	}
	status, err := w.unit.Status(ctx)
	switch {
	case err != nil:
		return nil, false, unanswered{err}
	case status.State == systemd.Stopped && !status.Stopping:
		return nil, false, remedy.With(errors.New("the kubelet has been stopped"), "systemctl start kubelet, then run this again")
	case status.State == systemd.Failed && w.restarted:
		return nil, false, remedy.With(fmt.Errorf("the kubelet %w: systemd has stopped restarting it", plan.ErrFailed), readLog)
	case status.State != systemd.Running:
		return nil, status.Exited || status.State == systemd.Failed, nil
	}
	// Prefer the kernel's start time, which follows later adjustments of the clock. systemd's timestamp does not.
	process = &proc.Process{PID: status.PID, StartedAt: status.StartedAt}
	if table, running := proc.Open(root); running {
		process.StartedAt = cmp.Or(table.StartedAt(status.PID), status.StartedAt)
	}
	return process, false, nil
}

// AwaitUp waits until the kubelet has finished starting, and so would restart a static pod. It does not need the API
// server. All calls between two restarts share one deadline.
func (s *Service) AwaitUp(ctx context.Context) error {
	unit, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer unit.Close()
	if s.upBy.IsZero() {
		s.upBy = time.Now().Add(proofWindow)
	}
	w := watch{Service: s, unit: unit}
	return poll.Until(ctx, func() (bool, error) {
		_, lacking, verdict := w.look(ctx)
		// If an earlier kubelet on this node signaled the end of its startup, wait for this kubelet to do the same.
		if lacking == nil && w.starting && !s.plan.Facts.LastStartUp.IsZero() {
			lacking = errStartingUp
		}
		if lacking != nil && verdict == nil && !w.starting && time.Now().After(s.upBy) {
			verdict = remedy.With(fmt.Errorf("the kubelet cannot start static pods: %w", lacking), readLog)
		}
		return lacking == nil && verdict == nil, verdict
	})
}
