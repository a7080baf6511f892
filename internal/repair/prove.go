package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/service"
)

// A kubelet reports within a second; this allows for a slow node and for systemd's second try.
const proofWait = 30 * time.Second

// errKubeletFailed means that the API server answers, and the kubelet still does not report to it.
var errKubeletFailed = errors.New("the kubelet has not renewed its Lease")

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
