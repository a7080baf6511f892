package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/credential"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/issuer"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// job is what a plan comes to.
type job struct {
	sources []source         // to ask for a certificate; the edits are then only a forecast
	fresh   *credential.Pair // the new certificate, once there is one
	edits   []change.Edit
	restart bool
	prove   bool
}

func (j job) idle() bool { return len(j.edits) == 0 && !j.restart && !j.prove }

// prepare observes the node, runs the phases, and works out the job. It changes nothing.
func (r *run) prepare(ctx context.Context) (job, error) {
	*r.plan = plan.Plan{Wishes: plan.Wishes{RenewNow: r.RenewNow, Certificate: r.Certificate != nil, BeforeStart: r.BeforeStart}}
	facts, err := r.observe(ctx)
	if err != nil {
		return job{}, err
	}
	r.plan.Facts, r.outcome.NodeName = facts, facts.Name
	if facts.Server.State == cluster.Unreachable {
		r.Surveyor.Unreachable = facts.Server.Err
	}
	if facts.Node != nil {
		if blocker := facts.Blocker(); blocker != nil {
			return job{}, blocker.Err()
		}
	}
	if err := r.planner(r.plan); err != nil || facts.Node == nil {
		return job{}, err
	}
	if r.RenewControlPlane {
		if err := r.planControlPlane(); err != nil {
			return job{}, err
		}
	}

	switch {
	case r.automatic() && facts.Reverted():
		r.plan.Notes = nil
		return job{}, nil
	case r.plan.Issue == "" && r.AfterInit && len(facts.Node.Credentials()) == 0:
		return job{}, errNoFirstCertificate
	case r.plan.Issue == "":
		return r.jobFor(ctx, nil)
	case r.Certificate != nil:
		supplied, err := r.supplied(ctx)
		if err != nil {
			return job{}, err
		}
		return r.jobFor(ctx, supplied)
	}
	sources, err := r.sources(ctx)
	if err != nil {
		return r.jobWithoutIssue(ctx, err)
	}
	forecast, err := r.plan.Edits(r.Surveyor.Root, credential.Placeholder())
	if err == nil {
		_, err = change.Preview(r.Surveyor.Root, forecast)
	}
	next := r.jobOf(forecast)
	next.sources = sources
	return next, err
}

// jobFor returns the job that installs fresh, or the plan's credential on disk if that is nil.
// It refuses a job after which the kubelet could not start.
func (r *run) jobFor(ctx context.Context, fresh *credential.Pair) (job, error) {
	edits, err := r.plan.Edits(r.Surveyor.Root, fresh)
	if err != nil {
		return job{}, err
	}
	next := r.jobOf(edits)
	next.fresh = fresh
	if len(edits) == 0 && !next.restart {
		return next, nil
	}
	after, err := r.Surveyor.Preview(ctx, r.facts(), edits)
	if err != nil {
		return job{}, err
	}
	if fault := after.StartFault(); fault != nil {
		return job{}, remedy.With(fmt.Errorf("this change alone would not give a working kubelet: %w", fault), "run all phases:  kubeadm-finalize run")
	}
	return next, nil
}

func (r *run) jobOf(edits []change.Edit) job {
	facts, next := r.facts(), job{edits: edits}
	if r.BeforeStart || !facts.HasKubelet() {
		return next
	}
	next.restart = r.plan.NeedRestart(edits)
	if r.plan.Settle {
		// A kubelet that we have restarted once is not restarted again for staying silent.
		unfinished := facts.RestartOwed() || facts.ProofOwed() && facts.Stopped()
		next.restart = next.restart || unfinished || facts.Unloaded() != "" || facts.Silent() && facts.Unit != nil && !facts.ProofOwed()
	}
	next.prove = next.restart || r.plan.Settle && facts.ProofOwed()
	if !next.prove && r.renewsControlPlane() {
		outdated, _ := r.outdatedPods() // an error will come up again when they are restarted
		next.prove = len(outdated) > 0
	}
	if facts.Unit == nil || r.Unattended && facts.Stopped() {
		next.restart = false
	}
	return next
}

// jobWithoutIssue is what can still be done when no new certificate can be had. Unless that
// mends a fault, it returns the failure, and nothing changes.
func (r *run) jobWithoutIssue(ctx context.Context, failure error) (job, error) {
	facts := r.facts()
	if errors.Is(failure, errNoGain) {
		r.say("Keeping the present certificate: " + failure.Error())
		return r.jobFor(ctx, nil)
	}
	// With the server away, a kubelet that has a bootstrap kubeconfig can be left to keep trying.
	helps := r.plan.Use != nil || !facts.Server.Reachable() && r.plan.RetireStore
	if !helps || facts.Fault() == nil || errors.Is(failure, issuer.ErrDenied) || ctx.Err() != nil {
		return job{}, failure
	}
	next, err := r.jobFor(ctx, nil)
	if err != nil || !r.plan.NeedRestart(next.edits) {
		return job{}, failure
	}
	r.plan.Say("kubelet-finalize", "Going on without a new certificate: "+failure.Error())
	return next, nil
}
