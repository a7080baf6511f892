package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/service"
)

const (
	// A kubelet reports within a second; this allows for a slow node and for systemd's second try.
	proofWait = 30 * time.Second
	// Once the files have changed, the restart is queued even if we are told to stop.
	restartGrace = 3 * time.Second
)

// errKubeletFailed means that the API server answers, and the kubelet still does not report to it.
var errKubeletFailed = errors.New("the kubelet has not renewed its Lease")

// activate restarts the kubelet and proves it, as far as the job says and the node allows.
func (r *run) activate(ctx context.Context, next job) error {
	facts := r.facts()
	switch {
	case !facts.HasKubelet() && !r.Surveyor.Root.IsHost():
		r.say("No kubelet runs under this root, so nothing is restarted or proven")
		return nil
	case !next.prove && !r.plan.NeedRestart(next.edits):
		r.outcome.Verified = facts.Alive()
		return nil
	case r.BeforeStart:
		return unproven(errors.New("the kubelet is yet to start"))
	case next.restart:
		if err := r.restart(ctx); err != nil {
			return unproven(err)
		}
	case facts.Stopped():
		return unproven(remedy.With(errors.New("the kubelet is stopped, and an unattended run does not start it"), "systemctl start kubelet"))
	case !facts.HasKubelet() || facts.RestartOwed() || facts.Unloaded() != "":
		return unproven(remedy.With(service.ErrNoManager, "restart the kubelet yourself, then run this again to prove it"))
	}

	prove := r.proveKubelet
	if r.renewsControlPlane() {
		prove = r.reviveControlPlane
	}
	if err := prove(ctx); err != nil {
		return unproven(err)
	}
	r.outcome.Verified, r.Surveyor.Unreachable = true, nil
	record := facts.Journal
	record.Owed = journal.Owed{}
	r.bestEffort(r.saveJournal(record))
	r.say(fmt.Sprintf("Proven: the API server accepts the certificate, and the kubelet has renewed the Lease of node %q", facts.Name))
	return nil
}

func (r *run) restart(parent context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(restartGrace, cancel) })()

	r.say("Restarting the kubelet")
	unit, err := service.Connect(ctx, r.Surveyor.Root)
	if err != nil {
		return err
	}
	defer unit.Close()
	r.outcome.Changed = true
	if err := unit.Restart(ctx); err != nil {
		return fmt.Errorf("%w: %w", errKubeletFailed, err)
	}
	r.outcome.Restarted = true
	record := r.facts().Journal
	record.Owed.Restarted = true
	r.bestEffort(r.saveJournal(record))
	return nil
}

// proveKubelet waits until a kubelet that is still running has reported since it started.
func (r *run) proveKubelet(parent context.Context) error {
	limit := proofWait
	if r.renewsControlPlane() {
		limit = ControlPlaneTimeout
	}
	ctx, cancel := within(parent, limit, 0.8)
	defer cancel()
	client, err := r.witness(ctx)
	if err != nil {
		return cmp.Or(context.Cause(parent), err)
	}
	defer client.Close()
	unit, err := service.Connect(ctx, r.Surveyor.Root)
	if err == nil {
		defer unit.Close()
	}

	var askErr error
	err = cluster.Poll(ctx, func() (bool, error) {
		heartbeat, err := client.Heartbeat(ctx, r.facts().Name)
		if ctx.Err() == nil {
			askErr = err
		}
		now := r.Surveyor.Now()
		if err != nil || !heartbeat.Fresh(now) {
			return false, nil
		}
		started, running := r.kubeletStart(ctx, unit)
		return running && heartbeat.At.After(started), nil
	})
	switch {
	case err == nil:
		return nil
	case askErr != nil:
		return cmp.Or(context.Cause(parent), fmt.Errorf("cannot read the node's Lease: %w", askErr))
	}
	return cmp.Or(context.Cause(parent), remedy.With(errKubeletFailed, "see why, then run this again:  journalctl -u kubelet"))
}

func (r *run) kubeletStart(ctx context.Context, unit *service.Unit) (started time.Time, running bool) {
	if unit != nil {
		status, err := unit.Status(ctx)
		return status.StartedAt, err == nil && status.State == service.Running
	}
	if process := launch.FindProcess(r.Surveyor.Root); process != nil {
		return process.StartedAt, true
	}
	return time.Time{}, false
}

// witness returns a client with the credential now on disk, once the API server has accepted that.
func (r *run) witness(ctx context.Context) (client *cluster.Client, err error) {
	before := r.facts()
	if r.Surveyor.Offline {
		return nil, remedy.With(errors.New("--offline rules out asking the API server"), "run this again without --offline")
	}
	// A control plane that was down with its kubelet may come up now. Any other server is not waited for.
	downWithKubelet := before.Server.State == cluster.Unreachable && before.Kubelet.Process == nil && before.Node.ControlPlane
	patient := r.renewsControlPlane() || downWithKubelet && before.ExpiredLeaves() == nil
	if away := before.ServerFinding(); away != nil && !patient {
		return nil, away.Err()
	}

	var why error
	err = cluster.Poll(ctx, func() (bool, error) {
		var now *diagnosis.Facts
		if now, why = r.Surveyor.Revisit(ctx, before); why != nil {
			return false, nil
		}
		start := now.NextStart().Credential
		switch away := now.ServerFinding(); {
		case away != nil:
			why = away.Err()
		case start == nil || r.Surveyor.Ask(ctx, now, start.Pair) != cluster.Yes:
			why = errors.New("the kubelet has no certificate that the API server accepts")
		default:
			client = r.Surveyor.Dial(now, cluster.Identity{Pair: start.Pair})
		}
		return client != nil, nil
	})
	if err != nil {
		return nil, cmp.Or(why, err)
	}
	return client, nil
}
