package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

var errNoIdentity = errors.New("cannot report to the cluster: the API server has accepted no certificate of this node")

// LocalHost is the Host that "status" and "run --unattended" work on.
type LocalHost struct {
	Surveyor survey.Surveyor
	Timeout  time.Duration // for one repair
	Progress io.Writer

	// The last identity that worked. With it the agent can still say that the node has become unreadable.
	name     string
	endpoint cluster.Endpoint
	identity cluster.Identity
	skew     time.Duration
}

// Check implements Host.
func (h *LocalHost) Check(ctx context.Context) Check {
	facts, err := h.Surveyor.Take(ctx)
	if err == nil && facts.Node != nil {
		h.adoptIdentity(facts)
	}
	reading := metrics.NewReading(facts, err, h.Surveyor.Now())
	if h.name != "" {
		reading.Node = h.name
	}
	return Check{Reading: reading, ServerTime: reading.Time.Add(h.skew), AsNode: h.asNode}
}

func (h *LocalHost) adoptIdentity(facts *diagnosis.Facts) {
	if best := facts.Best(); best != nil && facts.Server.Accepts[best.Pair.Fingerprint()] == cluster.Yes {
		h.name, h.endpoint, h.identity, h.skew = facts.Name, facts.Node.Endpoint, cluster.Identity{Pair: best.Pair}, facts.Server.Skew
	}
}

func (h *LocalHost) asNode(use func(kubernetes.Interface) error) error {
	if h.identity.Pair == nil {
		return errNoIdentity
	}
	client, err := cluster.New(h.endpoint, h.identity, h.Surveyor.Now)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client.API())
}

// Repair implements Host.
func (h *LocalHost) Repair(ctx context.Context, dryRun bool) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	options := repair.Options{Surveyor: h.Surveyor, Progress: h.Progress, Unattended: true, DryRun: dryRun}
	if dryRun {
		options.Progress = io.Discard
	}
	runner := &kubeadm.Runner{Phases: []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize()}}
	outcome, err := repair.Run(ctx, options, repair.With(runner, func() error { return runner.Run(nil) }))
	return judge(outcome, err)
}

// judge turns the outcome of a run into what Host.Repair returns.
func judge(outcome report.Outcome, err error) (bool, error) {
	has := func(code diagnosis.Code) bool {
		return slices.ContainsFunc(outcome.Findings, func(f diagnosis.Finding) bool { return f.Code == code })
	}
	switch {
	case outcome.DryRun && has("KubeletStopped"):
		return false, err // someone is at work on the node; a repair could not be proven, and would halt all others
	case outcome.DryRun:
		unfinished := has("ProofOwed") && !has("ChangeReverted")
		return outcome.Changed || unfinished, err
	case err == nil, outcome.Changed, outcome.Backup != "", errors.Is(err, repair.ErrUnproven):
	case errors.Is(err, journal.ErrBusy), has("CannotRenew"):
		err = fmt.Errorf("%w: %w", errPostponed, err)
	}
	return outcome.Changed, err
}
