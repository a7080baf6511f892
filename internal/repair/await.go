package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
)

const (
	// On a new control plane the first CSR is signed only once the controller manager leads.
	firstCertificateWait = time.Minute
	joinWait             = 30 * time.Second
	// A kubelet retries its Lease within seven seconds of the API server's return.
	heartbeatWait = 10 * time.Second
)

// await lets a kubelet that "kubeadm init" or "join" has just started get its first certificate.
// If it does not, the phases deal with whatever is there.
func (r *run) await(ctx context.Context) error {
	if !r.AfterInit || r.DryRun {
		return nil
	}
	offline := r.Surveyor
	offline.Offline = true
	return r.waitWhile(ctx, firstCertificateWait, "Waiting for the kubelet's first certificate", func(ctx context.Context) bool {
		facts, err := offline.Take(ctx)
		if err != nil {
			return errors.Is(err, fs.ErrNotExist) && offline.Root.IsHost()
		}
		starting := facts.Node != nil && facts.HasKubelet() && !facts.Stopped()
		return starting && (len(facts.Node.Credentials()) == 0 || facts.AwaitsFirstRotation())
	})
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

func merelySilent(facts *diagnosis.Facts) bool {
	return facts.Silent() && facts.Kubelet.Process != nil && facts.Fault() == nil && facts.Unloaded() == "" && !facts.ProofOwed()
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
