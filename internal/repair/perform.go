package repair

import (
	"context"
	"fmt"
)

// perform announces the prepared job and does it, or passes on why there is none.
func (r *run) perform(ctx context.Context, next job, err error) error {
	r.announce()
	if err == nil && next.sources != nil && !r.DryRun {
		next, err = r.withNewCertificate(ctx, next.sources)
		r.announce()
	}
	switch facts := r.facts(); {
	case err != nil:
		return err
	case next.idle():
		r.outcome.Verified = facts.Node != nil && facts.Fault() == nil && facts.Alive() && facts.Unloaded() == ""
		r.say("Nothing to do")
		return nil
	case r.DryRun:
		r.forecast(next)
		return nil
	}
	return r.commit(ctx, next)
}

func (r *run) withNewCertificate(ctx context.Context, sources []source) (job, error) {
	fresh, err := r.obtain(ctx, sources)
	if err != nil {
		return r.jobWithoutIssue(ctx, err)
	}
	return r.jobFor(ctx, fresh)
}

func (r *run) announce() {
	for _, note := range r.plan.Notes {
		r.sayAs(note.Phase, note.Text)
	}
	r.plan.Notes = nil
}

// forecast lists what the job would do.
func (r *run) forecast(next job) {
	if next.sources != nil {
		r.sayAs("dryrun", fmt.Sprintf("Would get a new certificate from %s, because %s", next.sources[0].name, r.plan.Issue))
	}
	for _, edit := range next.edits {
		r.sayAs("dryrun", fmt.Sprintf("Would %s %q", edit.Action(), edit.Path))
	}
	if next.restart {
		r.sayAs("dryrun", "Would restart the kubelet")
	}
	if next.prove && r.renewsControlPlane() {
		r.sayAs("dryrun", "Would restart the static pods that hold old certificates")
	}
	if next.prove {
		r.sayAs("dryrun", "Would wait for the kubelet to renew its Lease")
	}
	r.outcome.Record(next.edits)
	r.outcome.Restarted = next.restart
	r.outcome.Changed = r.outcome.Changed || next.restart
}
