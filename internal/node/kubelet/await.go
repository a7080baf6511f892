package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

const (
	// On a new control plane, the first CSR is signed only after the controller manager has become the leader. In
	// practice, --timeout limits this wait.
	firstCertificateWait = time.Hour
	// A new kubelet acquires its Lease only after it has registered its Node.
	firstReportWait = 45 * time.Second
	joinWait        = 30 * time.Second
	// A load balancer may take a minute to notice a new API server. In practice, --timeout limits this wait too.
	serverWait = time.Hour
)

// Observe gathers the facts, after waiting for anything that the kubelet is about to do by itself. If that does not
// happen in time, the phases work with the node as it is. p.Facts may be nil.
func Observe(ctx context.Context, p *plan.Plan) (*diagnosis.Facts, error) {
	if p.Policy.Trigger == plan.KubeletStart {
		return p.Surveyor.Take(ctx)
	}
	if !p.Policy.DryRun && (p.Policy.Occasion == plan.AfterInit || p.Policy.Occasion == plan.AfterUpgrade) {
		if err := awaitNewKubelet(ctx, p); err != nil {
			return nil, err
		}
	}
	facts, err := p.Surveyor.Take(ctx)
	if err == nil && facts.Node != nil && facts.Blocker() == nil && !p.Policy.DryRun && facts.Joining() {
		if err = waitWhile(ctx, p, joinWait, "Waiting for the kubelet, which is requesting its first certificate", observed(p, (*diagnosis.Facts).Joining)); err == nil {
			facts, err = p.Surveyor.Take(ctx)
		}
	}
	if err != nil || facts.Node == nil || facts.Blocker() != nil {
		return facts, err
	}

	switch awaited := facts.ValidSoon(); {
	case facts.Starting() && !facts.CheckPending():
		return p.Surveyor.AwaitStart(ctx, facts), nil
	case p.Policy.DryRun && !hasJustStarted(facts): // a dry run waits only for what decides its exit code
		return facts, nil
	case awaited != nil && p.Policy.Certificate == nil:
		err = sleepUntilValid(ctx, p, facts, awaited.Pair.NotBefore())
	case hasJustStarted(facts):
		err = waitWhile(ctx, p, firstReportWait, "Waiting for the kubelet to report to the API server", observed(p, hasJustStarted))
	case !p.Policy.Unattended() && justRepairedByHand(facts):
		err = waitWhile(ctx, p, serverWait, "Waiting for the API server, which may start with its new certificate", observed(p, func(now *diagnosis.Facts) bool {
			return serverIsComing(now) || now.YetToReport() || now.MayRetry()
		}))
	case facts.MayRetry():
		err = waitWhile(ctx, p, survey.RetryWait, "Waiting for the kubelet to renew its Lease", observed(p, (*diagnosis.Facts).MayRetry))
	default:
		return facts, nil
	}
	if err == nil {
		facts, err = p.Surveyor.Take(ctx)
	}
	if err == nil && facts.Node != nil && facts.Starting() && !facts.CheckPending() { // the kubelet exited during the wait
		facts = p.Surveyor.AwaitStart(ctx, facts)
	}
	return facts, err
}

// awaitNewKubelet waits for a kubelet that kubeadm has just started to get its first certificate and report to the API
// server.
func awaitNewKubelet(ctx context.Context, p *plan.Plan) error {
	err := waitWhile(ctx, p, firstCertificateWait, "Waiting for the kubelet's first certificate", func(ctx context.Context) bool {
		return firstCertificateIsComing(ctx, p)
	})
	if err != nil {
		return err
	}
	// Check both conditions with one survey, so that a healthy node is surveyed only once here.
	return waitWhile(ctx, p, serverWait, "Waiting for the API server, and for the kubelet to report to it", func(ctx context.Context) bool {
		facts, err := p.Surveyor.Take(ctx)
		return err == nil && facts.Node != nil && (serverIsComing(facts) || facts.YetToReport())
	})
}

func firstCertificateIsComing(ctx context.Context, p *plan.Plan) bool {
	offline, afterInit := *p.Surveyor, p.Policy.Occasion == plan.AfterInit
	offline.Offline = true
	facts, err := offline.Take(ctx)
	switch {
	case err != nil: // kubeadm may not have written config.yaml yet
		return afterInit && errors.Is(err, fs.ErrNotExist) && offline.Root.IsHost()
	case facts.Node == nil || !facts.HasKubelet():
		return false
	case facts.AwaitsFirstRotation():
		return true
	}
	// kubeadm stops the kubelet while it writes its files, so the unit's state says nothing here.
	return afterInit && len(facts.Node.Credentials()) == 0 && !facts.Node.Store.CurrentFile.Exists()
}

// serverIsComing reports whether the API server is unavailable while nothing else is wrong with the node, so that
// waiting may help.
func serverIsComing(facts *diagnosis.Facts) bool {
	away := facts.Server.State == kube.Unreachable || facts.Server.HeartbeatErr != nil
	return away && facts.Kubelet.Process != nil && facts.Fault() == nil && facts.BrokenLeaves() == nil
}

// justRepairedByHand reports whether the control plane is down and somebody has just replaced one of its certificates.
// The kubelet may wait up to five minutes before it restarts a crashed API server.
func justRepairedByHand(facts *diagnosis.Facts) bool {
	return serverIsComing(facts) && len(facts.Ledger.PendingForPods) == 0 && slices.ContainsFunc(facts.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool {
		return leaf.WrittenBetween(facts.Kubelet.Process.StartedAt, facts.Now) && facts.Now.Sub(leaf.WrittenAt) < 5*time.Minute
	})
}

// hasJustStarted reports whether the kubelet has just started, and it is too early to tell whether it will report to
// the API server.
func hasJustStarted(facts *diagnosis.Facts) bool {
	return facts.YetToReport() && facts.NoReasonToRestart()
}

// observed returns a condition that surveys the node again on each call. The condition is also true while the survey
// fails.
func observed(p *plan.Plan, holds func(*diagnosis.Facts) bool) func(context.Context) bool {
	return func(ctx context.Context) bool {
		facts, err := p.Surveyor.Take(ctx)
		return err != nil || facts.Node != nil && holds(facts)
	}
}

// waitWhile prints message and waits while pending is true. It uses at most half of the run's remaining time, to leave
// the rest for the repair. It fails only if ctx ends.
func waitWhile(ctx context.Context, p *plan.Plan, limit time.Duration, message string, pending func(context.Context) bool) error {
	waiting, cancel := poll.Within(ctx, limit, 0.5)
	defer cancel()
	if pending(waiting) {
		p.Say(message)
		_ = poll.Until(waiting, func() (bool, error) { return !pending(waiting), nil }) // running out of time is not an error
	}
	return context.Cause(ctx)
}

// sleepUntilValid waits until start, when a certificate becomes valid. It returns immediately if the run would have no
// time left to use the certificate.
func sleepUntilValid(ctx context.Context, p *plan.Plan, facts *diagnosis.Facts, start time.Time) error {
	const margin, timeToUse = 2 * time.Second, 10 * time.Second
	wait := start.Sub(p.Surveyor.Now().Add(facts.Server.Skew)) + margin
	if deadline, _ := ctx.Deadline(); wait+timeToUse > time.Until(deadline) {
		return nil
	}
	p.Say(fmt.Sprintf("Waiting %s for the certificate to become valid", wait.Round(time.Second)))
	sleeping, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	<-sleeping.Done()
	return context.Cause(ctx)
}
