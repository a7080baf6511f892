package repair

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/service"
)

// Once the files have changed, the restart is queued even if we are told to stop.
const restartGrace = 3 * time.Second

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
