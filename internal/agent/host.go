package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

var errNoIdentity = errors.New("cannot report to the cluster: the API server has not accepted any certificate of this node")

// LocalHost is the Host for this machine. It checks the node as "status" does, and repairs it with the phases
// preflight and kubelet-finalize.
type LocalHost struct {
	Surveyor survey.Surveyor
	Timeout  time.Duration // for one repair
	Log      api.Progress
	Repairs  bool // the agent repairs the node, and does not only report

	facts *diagnosis.Facts // of the last check, or nil

	// These fields hold the last identity that worked, so that the agent can still report when the node's files become
	// unreadable.
	name     string
	endpoint kube.Endpoint
	identity kube.Identity
	skew     time.Duration
}

// Check implements Host.
func (h *LocalHost) Check(ctx context.Context) Check {
	facts, err := h.Surveyor.TakeForVerdict(ctx)
	h.facts = facts
	if err == nil && facts.Node != nil {
		h.adoptIdentity(facts)
	}
	reading := metrics.NewReading(facts, err, h.Surveyor.Now())
	if h.name != "" {
		reading.Node = h.name
	}
	check := Check{Reading: reading, ServerTime: reading.Time.Add(h.skew), AsNode: h.asNode}
	if err == nil {
		check.Trust, check.Limit = facts.TrustReport(), facts.FirstLimit(diagnosis.Renewers{Kubelet: h.Repairs})
	}
	return check
}

func (h *LocalHost) adoptIdentity(facts *diagnosis.Facts) {
	if accepted := facts.Accepted(); accepted != nil {
		h.name, h.endpoint, h.identity, h.skew = facts.Name, facts.Node.Endpoint, kube.Identity{Pair: accepted.Pair}, facts.Server.Skew
	}
}

func (h *LocalHost) asNode(use func(kubernetes.Interface) error) error {
	if h.identity.Pair == nil {
		return errNoIdentity
	}
	return kube.Use(h.endpoint, h.identity, h.Surveyor.Now, func(client *kube.Client) error { return use(client.API()) })
}

// Assess implements Host.
func (h *LocalHost) Assess(ctx context.Context) repair.Assessment {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	return repair.Assess(ctx, h.options())
}

// Repair implements Host.
func (h *LocalHost) Repair(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	outcome, err := workflow.Repair(ctx, ctx, h.options())
	if harmless(outcome, err) {
		err = fmt.Errorf("%w: %w", errPostponed, err)
	}
	return outcome.Changed(), err
}

// SecureKeys implements Host.
func (h *LocalHost) SecureKeys(ctx context.Context) error {
	return repair.SecureKeys(ctx, h.options(), h.facts)
}

func (h *LocalHost) options() repair.Options {
	return repair.Options{
		Surveyor: h.Surveyor,
		Policy:   plan.Policy{Trigger: plan.Timer},
		Phases:   []kubeadm.Phase{phases.Preflight(), phases.KubeletFinalize()},
		// The agent's pod cannot restart the API server.
		Selection: kubeadm.RunnerOptions{SkipPhases: []string{phases.KubeletFinalize().Name + "/" + phases.ControlPlaneTrust}},
		Say:       h.Log.Say,
	}
}

// harmless reports whether a run failed before it changed the node, for a known reason that does not endanger other
// nodes.
func harmless(outcome repair.Outcome, err error) bool {
	if err == nil || outcome.Changed() || outcome.RolledBack || errors.Is(err, repair.ErrUnproven) {
		return false
	}
	return errors.Is(err, ledger.ErrBusy) || slices.ContainsFunc(outcome.Findings, func(f api.Finding) bool { return f.Code == api.CannotRenew.Code })
}
