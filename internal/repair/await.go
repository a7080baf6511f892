package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// On a new control plane the first CSR is signed only once the controller manager leads.
	// In practice it is --timeout that bounds this wait.
	firstCertificateWait = time.Hour
	// A new kubelet takes its Lease only once it has registered its Node.
	firstReportWait = 45 * time.Second
	joinWait        = 30 * time.Second
	// A kubelet retries its Lease within seven seconds of the API server's return.
	heartbeatWait = 10 * time.Second
)

// errNoFirstCertificate keeps a phase that has no work on this node from passing for a finished init or join.
var errNoFirstCertificate = remedy.With(errors.New("the kubelet has no certificate yet"),
	"look for its Pending request:  kubectl get csr\nor for why it makes none:      journalctl -u kubelet")

// await lets a kubelet that an init, join or upgrade has just started get its first certificate and
// report. If it does not, the phases deal with whatever is there.
func (r *run) await(ctx context.Context) error {
	if !r.AfterInit && !r.Surveyor.AfterUpgrade || r.DryRun || r.BeforeStart {
		return nil
	}
	if err := r.waitWhile(ctx, firstCertificateWait, "Waiting for the kubelet's first certificate", r.firstCertificateIsComing); err != nil {
		return err
	}
	return r.waitWhile(ctx, firstReportWait, "Waiting for the kubelet to report", func(ctx context.Context) bool {
		facts, err := r.Surveyor.Take(ctx)
		return err == nil && facts.Node != nil && yetToReport(facts)
	})
}

func (r *run) firstCertificateIsComing(ctx context.Context) bool {
	offline := r.Surveyor
	offline.Offline = true
	facts, err := offline.Take(ctx)
	switch {
	case err != nil: // kubeadm may not have written config.yaml yet
		return r.AfterInit && errors.Is(err, fs.ErrNotExist) && offline.Root.IsHost()
	case facts.Node == nil || !facts.HasKubelet():
		return false
	case facts.AwaitsFirstRotation():
		return true
	}
	// kubeadm stops the kubelet while it writes its files, so the unit's state says nothing here.
	return r.AfterInit && len(facts.Node.Credentials()) == 0 && !facts.Node.Store.CurrentFile.Exists()
}

func yetToReport(facts *diagnosis.Facts) bool {
	return facts.Server.Heartbeat != nil && facts.Kubelet.Process != nil && !facts.Alive() && !facts.Silent() && facts.Fault() == nil
}

// observe takes the facts, after giving time to whatever is about to mend itself.
func (r *run) observe(ctx context.Context) (*diagnosis.Facts, error) {
	facts, err := r.Surveyor.Take(ctx)
	if err != nil || facts.Node == nil || r.DryRun || r.BeforeStart || r.waited || facts.Blocker() != nil {
		return facts, err
	}
	r.waited = true

	var pending func(*diagnosis.Facts) bool
	var limit time.Duration
	var message string
	switch awaited := facts.Awaited(); {
	case facts.Joining():
		pending, limit, message = (*diagnosis.Facts).Joining, joinWait, "Waiting for the kubelet, which is asking for its first certificate"
	case awaited != nil && r.Certificate == nil:
		if err := r.sleepUntilValid(ctx, facts, awaited.Pair.NotBefore()); err != nil {
			return nil, err
		}
		return r.Surveyor.Take(ctx)
	case merelyNew(facts):
		pending, limit, message = merelyNew, firstReportWait, "Waiting for the kubelet to report"
	case merelySilent(facts):
		pending, limit, message = merelySilent, heartbeatWait, "Waiting for the kubelet to renew its Lease"
	default:
		return facts, nil
	}
	err = r.waitWhile(ctx, limit, message, func(ctx context.Context) bool {
		latest, err := r.Surveyor.Take(ctx)
		return err != nil || latest.Node != nil && pending(latest)
	})
	if err != nil {
		return nil, err
	}
	return r.Surveyor.Take(ctx)
}

// merelyNew holds until a kubelet that has just started has either reported or turned out to be silent.
func merelyNew(facts *diagnosis.Facts) bool { return yetToReport(facts) && noReasonToRestart(facts) }

func merelySilent(facts *diagnosis.Facts) bool { return facts.Silent() && noReasonToRestart(facts) }

func noReasonToRestart(facts *diagnosis.Facts) bool {
	return facts.Unit != nil && facts.Kubelet.Process != nil && facts.Fault() == nil && facts.Unloaded() == "" && !facts.ProofOwed()
}

// waitWhile fails only if it is interrupted. It leaves half of the run's time for the repair.
func (r *run) waitWhile(ctx context.Context, limit time.Duration, message string, pending func(context.Context) bool) error {
	waiting, cancel := within(ctx, limit, 0.5)
	defer cancel()
	announced := false
	_ = cluster.Poll(waiting, func() (bool, error) {
		if !pending(waiting) {
			return true, nil
		}
		if !announced {
			r.say(message)
			announced = true
		}
		return false, nil
	})
	return context.Cause(ctx)
}

// sleepUntilValid waits for a certificate's start, if that leaves time to use it. Otherwise it returns at once.
func (r *run) sleepUntilValid(ctx context.Context, facts *diagnosis.Facts, start time.Time) error {
	const margin, timeToUse = 2 * time.Second, 10 * time.Second
	wait := start.Sub(r.Surveyor.Now().Add(facts.Server.Skew)) + margin
	if deadline, _ := ctx.Deadline(); wait+timeToUse > time.Until(deadline) {
		return nil
	}
	r.say(fmt.Sprintf("Waiting %s for the certificate to become valid", wait.Round(time.Second)))
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(wait):
		return nil
	}
}
