package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// A healthy kubelet reports within a second, and proofWindow also leaves time for systemd to start it a second time.
// If the kubelet is still starting at the end of the window, the wait continues until the run times out.
const proofWindow = 30 * time.Second

// detourWindow replaces proofWindow if the API server was reached at another address. The kubelet's own address may be
// a proxy in a static pod, which the kubelet has to start first.
const detourWindow = 90 * time.Second

const readLog = "to see why, read the kubelet's log:  journalctl -u kubelet"

var (
	errNotRunning = errors.New("it is not running")
	errStartingUp = errors.New("it has not finished starting")
	errNoLease    = errors.New("it has not renewed its Lease")
	errNoNode     = errors.New("it has not registered its Node")
)

// unanswered wraps the error of a request that the API server or systemd did not answer. Such an error says nothing
// about the kubelet.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// Prove implements plan.Service. It polls until it has one of three results:
//   - Proven (nil): the API server accepts the credential on disk, and a kubelet process that has finished starting
//     has renewed the Lease and is still running.
//   - Failed (plan.ErrFailed): systemd has stopped restarting the kubelet, or the kubelet has exited and is still not
//     proven after a full window in which the API server kept answering.
//   - Inconclusive (any other error): for example a slow start, a signal, the run's timeout, an API server outage, or
//     an administrator who stops the kubelet or deletes the Node.
func (s *Service) Prove(ctx context.Context) error {
	if s.plan.Surveyor.Offline {
		return remedy.With(errors.New("the API server cannot be contacted with --offline"), "run this again without --offline")
	}
	patience, err := s.patienceWithServer()
	if err != nil {
		return err
	}
	unit, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer unit.Close()
	p := &proof{Service: s, watch: watch{Service: s, unit: unit}}
	defer func() { p.client.Close() }()

	window, next := proofWindow, readLog
	if s.plan.Facts.Node.Detour {
		window, next = detourWindow, next+"\nif the address in kubelet.conf no longer exists:  kubeadm-finalize run --set-server https://HOST:6443"
	}
	progress := poll.Progress(s.plan.Say)
	quorum := controlplane.Quorum{Root: s.plan.Surveyor.Root, StaticPodPath: s.plan.Facts.Kubelet.StaticPodPath}
	var lacking error
	// An outage is measured from lastAnswer. The window is measured from lastSilence, so every unanswered request
	// starts it again.
	lastAnswer, lastSilence := time.Now(), time.Now()
	err = poll.Until(ctx, func() (bool, error) {
		why, verdict := p.look(ctx)
		if why == nil && verdict == nil {
			return true, nil
		}
		if ctx.Err() != nil {
			return false, nil // the check was interrupted, so its result means nothing
		}
		_, silent := errors.AsType[unanswered](why)
		if silent && s.plan.Facts.Node.ControlPlane && quorum.Lacking(ctx) {
			why = controlplane.ErrNoQuorum
			if !errors.Is(lacking, why) {
				s.plan.Say(fmt.Sprintf("Waiting, because %v. Meanwhile, %s", why, remedy.Of(why)))
			}
		}
		lacking = why
		progress("the kubelet", why)
		switch {
		case verdict != nil:
			return false, verdict
		case silent && time.Since(lastAnswer) > patience:
			// The outage has lasted too long. That is inconclusive.
			return false, why
		case silent:
			lastSilence = time.Now()
		case time.Since(lastSilence) <= window || p.watch.starting:
			// The window is still open, or the kubelet is only slow. Keep waiting.
			lastAnswer = time.Now()
		case p.watch.hasExited && !errors.Is(why, errNoNode):
			// A missing Node is excluded, because an administrator may have deleted it.
			return false, remedy.With(fmt.Errorf("the kubelet %w: it has exited, and after %s %w", plan.ErrFailed, window, why), next)
		default:
			return false, remedy.With(fmt.Errorf("the kubelet runs, but after %s %w", window, why), next)
		}
		return false, nil
	})
	switch {
	case err == nil:
		s.plan.Say(fmt.Sprintf("Proven: the API server accepts the certificate, and the kubelet is running and has renewed the Lease of node %q", s.plan.Facts.Name))
	case ctx.Err() != nil && lacking != nil:
		return remedy.With(fmt.Errorf("%w while waiting for the kubelet: %w", context.Cause(ctx), lacking), cmp.Or(remedy.Of(lacking), remedy.Of(err)))
	}
	return err
}

// patienceWithServer returns how long to wait for an API server that does not answer. It returns an error if waiting
// cannot help.
func (s *Service) patienceWithServer() (time.Duration, error) {
	before := s.plan.Facts
	// A control plane that was down because its kubelet was down may start now.
	downWithKubelet := before.Node.ControlPlane && before.Server.State == kube.Unreachable && !before.Up() && before.BrokenLeaves() == nil
	switch away := before.ServerFinding(); {
	case len(s.plan.State().PendingForPods) > 0:
		return time.Hour, nil // this node's own static pods are being restarted, so wait as long as --timeout allows
	case s.plan.Policy.Occasion == plan.AfterInit || s.plan.Policy.Occasion == plan.AfterUpgrade && s.plan.Surveyor.Unreachable == nil:
		return serverWait, nil
	case away != nil && !downWithKubelet:
		return 0, away.Err()
	}
	return proofWindow, nil
}

// connect connects to the kubelet's systemd unit. It returns nil if no service manager runs the kubelet.
func (s *Service) connect(ctx context.Context) (*systemd.Unit, error) {
	if s.plan.Facts.Unit == nil {
		return nil, nil
	}
	return systemd.Connect(ctx, s.plan.Surveyor.Root)
}

// proof holds the connections and the state of one call to Prove.
type proof struct {
	*Service
	watch watch
	// reportsSince is when the running kubelet was first seen to have renewed its Lease, or zero.
	reportsSince time.Time
	client       *kube.Client // nil until the API server has accepted the credential on disk
}

// look checks the kubelet once. lacking is what is still missing for the proof, and verdict is set if waiting longer
// cannot help. Both are nil if the kubelet is proven.
func (p *proof) look(ctx context.Context) (lacking, verdict error) {
	var heartbeat kube.Heartbeat
	name := p.plan.Facts.Name
	serverErr := p.dial(ctx)
	if serverErr == nil {
		if heartbeat, serverErr = p.client.Heartbeat(ctx, name, p.plan.Facts.Kubelet.LeaseDuration); serverErr != nil {
			serverErr = fmt.Errorf("cannot read the node's Lease: %w", serverErr)
		}
	}
	// Check the process after the Lease, to be sure that it was still running after the renewal.
	startedAt, lacking, verdict := p.watch.look(ctx)
	reports := serverErr == nil && !startedAt.IsZero() && heartbeat.Fresh(p.plan.Surveyor.Now()) && heartbeat.At.After(startedAt)
	if !reports {
		p.reportsSince = time.Time{}
	} else if p.reportsSince.IsZero() {
		p.reportsSince = time.Now()
	}
	switch {
	case verdict != nil:
		return nil, verdict
	case serverErr != nil:
		return unanswered{serverErr}, nil
	case lacking != nil:
		return lacking, nil
	case reports && p.watch.starting && time.Since(p.reportsSince) < diagnosis.StartUpBy:
		return errStartingUp, nil // a slow kubelet may still exit after it has acquired its Lease
	case reports:
		return nil, nil
	case heartbeat.At.IsZero():
		return errNoNode, nil
	}
	return errNoLease, nil
}

// dial creates a client with the credential that is now on disk. It fails until the API server accepts that
// credential.
func (p *proof) dial(ctx context.Context) error {
	if p.client != nil {
		return nil
	}
	surveyor := p.plan.Surveyor
	now, err := surveyor.Revisit(ctx, p.plan.Facts)
	if err != nil {
		return err
	}
	start := now.NextStart().Credential
	if away := now.ServerFinding(); away != nil {
		return away.Err()
	}
	if start == nil || start.Pair == nil || now.Server.Accepts[start.Pair.Fingerprint()] != kube.Yes {
		return errors.New("the kubelet has no certificate that the API server accepts")
	}
	p.client, err = kube.New(now.Node.Endpoint, kube.Identity{Pair: start.Pair}, surveyor.Now)
	return err
}
