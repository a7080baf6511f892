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
	// On a new control plane the first CSR is signed only once the controller manager leads.
	// In practice it is --timeout that bounds this wait.
	firstCertificateWait = time.Hour
	// A new kubelet takes its Lease only once it has registered its Node.
	firstReportWait = 45 * time.Second
	joinWait        = 30 * time.Second
	// A load balancer may take a minute to see a new API server. In practice it is --timeout that bounds this wait too.
	serverWait = time.Hour
)

// Observe returns the facts, after giving the kubelet time for whatever it is about to do by itself.
// If it does not do that, the phases deal with what is there. p needs no facts yet.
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
		if err = waitWhile(ctx, p, joinWait, "Waiting for the kubelet, which is asking for its first certificate", observed(p, (*diagnosis.Facts).Joining)); err == nil {
			facts, err = p.Surveyor.Take(ctx)
		}
	}
	if err != nil || facts.Node == nil || facts.Blocker() != nil {
		return facts, err
	}

	switch awaited := facts.ValidSoon(); {
	case facts.Starting() && !facts.CheckPending():
		return p.Surveyor.AwaitStart(ctx, facts), nil
	case p.Policy.DryRun && !hasJustStarted(facts): // it waits only for what decides its exit code
		return facts, nil
	case awaited != nil && p.Policy.Certificate == nil:
		err = sleepUntilValid(ctx, p, facts, awaited.Pair.NotBefore())
	case hasJustStarted(facts):
		err = waitWhile(ctx, p, firstReportWait, "Waiting for the kubelet to report", observed(p, hasJustStarted))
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
	if err == nil && facts.Node != nil && facts.Starting() && !facts.CheckPending() { // it has exited during the wait
		facts = p.Surveyor.AwaitStart(ctx, facts)
	}
	return facts, err
}

// awaitNewKubelet lets a kubelet that an init, join or upgrade has just started get its first certificate and report.
func awaitNewKubelet(ctx context.Context, p *plan.Plan) error {
	err := waitWhile(ctx, p, firstCertificateWait, "Waiting for the kubelet's first certificate", func(ctx context.Context) bool {
		return firstCertificateIsComing(ctx, p)
	})
	if err != nil {
		return err
	}
	// One look serves both conditions, so that a healthy node costs no more than that.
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

// serverIsComing holds while the API server does not serve a node on which nothing else is wrong.
func serverIsComing(facts *diagnosis.Facts) bool {
	away := facts.Server.State == kube.Unreachable || facts.Server.HeartbeatErr != nil
	return away && facts.Kubelet.Process != nil && facts.Fault() == nil && facts.BrokenLeaves() == nil
}

// justRepairedByHand holds on a control plane that is down, and of which somebody has just replaced a certificate.
// The kubelet may wait for up to five minutes before it starts a crashed API server again.
func justRepairedByHand(facts *diagnosis.Facts) bool {
	return serverIsComing(facts) && len(facts.Ledger.PendingForPods) == 0 && slices.ContainsFunc(facts.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool {
		return leaf.WrittenBetween(facts.Kubelet.Process.StartedAt, facts.Now) && facts.Now.Sub(leaf.WrittenAt) < 5*time.Minute
	})
}

// hasJustStarted holds until a kubelet that has just started has either reported or turned out to be silent.
func hasJustStarted(facts *diagnosis.Facts) bool {
	return facts.YetToReport() && facts.NoReasonToRestart()
}

// observed returns a condition that takes the facts anew. It also holds while they cannot be taken.
func observed(p *plan.Plan, holds func(*diagnosis.Facts) bool) func(context.Context) bool {
	return func(ctx context.Context) bool {
		facts, err := p.Surveyor.Take(ctx)
		return err != nil || facts.Node != nil && holds(facts)
	}
}

// waitWhile fails only if it is interrupted. It leaves half of the run's time for the repair.
func waitWhile(ctx context.Context, p *plan.Plan, limit time.Duration, message string, pending func(context.Context) bool) error {
	waiting, cancel := poll.Within(ctx, limit, 0.5)
	defer cancel()
	if pending(waiting) {
		p.Say(message)
		_ = poll.Until(waiting, func() (bool, error) { return !pending(waiting), nil }) // the end of the wait is no error
	}
	return context.Cause(ctx)
}

// sleepUntilValid waits for a certificate's start, if that leaves time to use it. Otherwise it returns at once.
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
