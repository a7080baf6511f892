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

// A kubelet reports within a second. The window allows for systemd's second try. One that is
// still starting at the end of the window is waited for until the run's time is up.
const proofWindow = 30 * time.Second

// Behind a proxy that runs as a static pod, it has to start that pod first.
const detourWindow = 90 * time.Second

const readLog = "see why, then run this again:  journalctl -u kubelet"

var (
	errNotRunning = errors.New("it is not running")
	errStartingUp = errors.New("it has not got through its start-up")
	errNoLease    = errors.New("it has not renewed its Lease")
	errNoNode     = errors.New("it has not registered its Node")
)

// unanswered is a question that the API server or systemd did not answer, and that so says nothing about the kubelet.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// Prove implements plan.Service. The kubelet is proven when the API server accepts the credential on
// disk, and a process that has got through its start-up has renewed the Lease and is still running.
//
// It has failed if systemd has given up on it, or if it has exited and is still not proven after a whole
// window in which the API server kept answering. Everything else is inconclusive: a slow start, a signal,
// the end of the run's time, an outage, or an administrator who stops the kubelet or deletes the Node.
func (s *Service) Prove(ctx context.Context) error {
	if s.plan.Surveyor.Offline {
		return remedy.With(errors.New("--offline rules out asking the API server"), "run this again without --offline")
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
		window, next = detourWindow, next+"\nif the address in kubelet.conf is gone for good:  kubeadm-finalize run --set-server https://HOST:6443"
	}
	progress := poll.Progress(s.plan.Say)
	quorum := controlplane.Quorum{Root: s.plan.Surveyor.Root, StaticPodPath: s.plan.Facts.Kubelet.StaticPodPath}
	var lacking error
	lastAnswer, lastSilence := time.Now(), time.Now()
	err = poll.Until(ctx, func() (bool, error) {
		why, verdict := p.look(ctx)
		if why == nil && verdict == nil {
			return true, nil
		}
		if ctx.Err() != nil {
			return false, nil // the look was cut short, so it shows nothing
		}
		_, silent := errors.AsType[unanswered](why)
		if silent && s.plan.Facts.Node.ControlPlane && quorum.Lacking(ctx) {
			if why = controlplane.ErrNoQuorum; !errors.Is(lacking, why) {
				s.plan.Say(fmt.Sprintf("Waiting, because %v. Meanwhile, %s", why, remedy.Of(why)))
			}
		}
		lacking = why
		progress("the kubelet", why)
		switch {
		case verdict != nil:
			return false, verdict
		case silent && time.Since(lastAnswer) > patience:
			return false, why
		case silent:
			lastSilence = time.Now()
		case time.Since(lastSilence) <= window || p.watch.starting:
			lastAnswer = time.Now()
		case p.watch.hasExited && !errors.Is(why, errNoNode):
			return false, remedy.With(fmt.Errorf("the kubelet %w: it has exited, and after %s %w", plan.ErrFailed, window, why), next)
		default:
			return false, remedy.With(fmt.Errorf("the kubelet runs, but after %s %w", window, why), next)
		}
		return false, nil
	})
	switch {
	case err == nil:
		s.plan.Say(fmt.Sprintf("Proven: the API server accepts the certificate, and the kubelet has started up and renewed the Lease of node %q", s.plan.Facts.Name))
	case ctx.Err() != nil && lacking != nil:
		return remedy.With(fmt.Errorf("%w while waiting for the kubelet: %w", context.Cause(ctx), lacking), cmp.Or(remedy.Of(lacking), remedy.Of(err)))
	}
	return err
}

// patienceWithServer returns how long an API server that does not answer is waited for, or why it is not at all.
func (s *Service) patienceWithServer() (time.Duration, error) {
	before := s.plan.Facts
	// A control plane that was down with its kubelet may come up now.
	downWithKubelet := before.Node.ControlPlane && before.Server.State == kube.Unreachable && !before.Up() && before.BrokenLeaves() == nil
	switch away := before.ServerFinding(); {
	case len(s.plan.State().PendingForPods) > 0:
		return time.Hour, nil // we are restarting this node's own, for as long as --timeout allows
	case s.plan.Policy.Occasion == plan.AfterInit || s.plan.Policy.Occasion == plan.AfterUpgrade && s.plan.Surveyor.Unreachable == nil:
		return serverWait, nil
	case away != nil && !downWithKubelet:
		return 0, away.Err()
	}
	return proofWindow, nil
}

// connect returns nil if no service manager runs the kubelet.
func (s *Service) connect(ctx context.Context) (*systemd.Unit, error) {
	if s.plan.Facts.Unit == nil {
		return nil, nil
	}
	return systemd.Connect(ctx, s.plan.Surveyor.Root)
}

// proof holds the connections of one proof.
type proof struct {
	*Service
	watch watch
	// reportsSince is when the running kubelet was first seen to have renewed its Lease, or zero.
	reportsSince time.Time
	client       *kube.Client // nil until the API server has accepted the credential on disk
}

// look returns what the proof still lacks, and a verdict if waiting cannot help. Both are nil if it is complete.
func (p *proof) look(ctx context.Context) (lacking, verdict error) {
	var heartbeat kube.Heartbeat
	name := p.plan.Facts.Name
	serverErr := p.dial(ctx)
	if serverErr == nil {
		if heartbeat, serverErr = p.client.Heartbeat(ctx, name, p.plan.Facts.Kubelet.LeaseDuration); serverErr != nil {
			serverErr = fmt.Errorf("cannot read the node's Lease: %w", serverErr)
		}
	}
	// The process is looked at last, so that it is known to have outlived the renewal.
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
		return errStartingUp, nil // a slow kubelet may have spent all that time before it took its Lease
	case reports:
		return nil, nil
	case heartbeat.At.IsZero():
		return errNoNode, nil
	}
	return errNoLease, nil
}

// dial makes a client with the credential that is now on disk, once the API server has accepted that.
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
