package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// Readiness is what a run would do if it started now.
type Readiness int

// The kinds of readiness.
//
// Refused takes priority over Held.
//
// Held does not always mean that a run would do nothing. The result is also Held in the following cases:
//   - A restart would be refused. The run may still edit files.
//   - Work is postponed, and there is nothing else to obtain, edit, restart or prove. The run may still publish.
const (
	Idle    Readiness = iota // nothing needs doing
	Due                      // a run would change, prove or publish something
	Held                     // work is postponed or blocked; also used for a node that has opted out or not joined
	Refused                  // a run would fail, and change nothing
)

// Assessment is the result of Assess.
type Assessment struct {
	Readiness Readiness
	// Urgent means that a certificate could expire if the work that is due waits much longer.
	Urgent bool
	// Err is the reason if Readiness is Refused.
	Err error
}

// Assess predicts what Run would do. It changes nothing, and waits for nothing.
func Assess(ctx context.Context, options Options) Assessment {
	options.Policy.DryRun, options.Say = true, nil
	r := newRun(options)
	if r.optedOut() {
		return Assessment{Readiness: Held}
	}
	next, err := r.prepare(ctx, observeAtOnce)
	if errors.Is(err, errNotJoined) {
		return Assessment{Readiness: Held}
	}
	if readiness := next.readiness(err); readiness != Due {
		return Assessment{Readiness: readiness, Err: err}
	}
	// A pending restart is urgent too: the process keeps using the old certificate, even though the file has been
	// renewed.
	urgent := slices.ContainsFunc(next.steps, func(s step) bool { return s.Urgent() }) ||
		slices.ContainsFunc(next.actions, func(d action) bool { return d.inherited && d.kind == plan.Restart })
	return Assessment{Readiness: Due, Urgent: urgent}
}

// readiness classifies a job, given the error that prepare returned with it.
func (j job) readiness(err error) Readiness {
	switch {
	case err != nil:
		return Refused
	case j.idle() && (len(j.held) > 0 || j.holdsRestart), slices.ContainsFunc(j.actions, func(d action) bool { return d.obstacle != nil }):
		return Held
	case j.empty():
		return Idle
	}
	return Due
}

// describe prints the plan's notes, and returns err unchanged. If err is nil, it also prints the result of a job that
// is idle or belongs to a dry run. For an idle job, it sets Outcome.Verified according to the facts; the caller may
// still publish afterwards. In a dry run, it fills in Outcome.Edits and Outcome.Restarted.
func (r *run) describe(next job, err error) error {
	r.announce(next)
	switch readiness := next.readiness(err); {
	case readiness == Refused:
		return err
	case next.idle():
		facts := r.plan.Facts
		r.outcome.Verified = facts.Works() && facts.Fault() == nil && facts.ChangedSinceStart() == ""
		// sayIdle reports on the node's health. Skip it if work is postponed, or if the phases planned only
		// publications.
		if readiness != Held && (next.empty() || len(r.plan.Changes) > 0) {
			r.sayIdle()
		}
		if !r.Policy.DryRun {
			return nil
		}
	}

	would := func(format string, args ...any) { r.Say("dryrun", "Would "+fmt.Sprintf(format, args...)) }
	for _, s := range next.steps {
		if s.forecast {
			would("get a new certificate from %s, because %s", s.need.Offers[0].Description, s.need.Why)
		}
	}
	if next.gated() && !next.rollback && r.plan.Gate != nil && r.plan.Facts.Server.Reachable() && r.plan.Facts.HasKubelet() && r.Policy.Trigger != plan.KubeletStart {
		would("wait for this node's turn")
	}
	r.outcome.Edits = next.edits()
	for _, edit := range r.outcome.Edits {
		would("%s %q", edit.Action(), edit.Path)
	}
	for _, d := range next.actions {
		switch {
		case d.kind == plan.NextStart || r.Policy.Trigger == plan.KubeletStart:
			continue
		case d.obstacle != nil:
			would("not restart %s: %v", d.service, d.obstacle)
			continue
		case d.kind == plan.Restart:
			would("restart %s", d.service)
			r.outcome.Restarted = append(r.outcome.Restarted, d.service.Name())
		}
		would("wait for proof that %s works", d.service)
	}
	for _, publication := range next.publications {
		would("tell the cluster about the %s", publication.Subject)
	}
	if next.failure != nil {
		would("end with an error, because one of the changes cannot be made: %v", next.failure)
	}
	return nil
}

// announce prints the plan's notes. It skips notes about postponed changes, and notes that were already printed.
func (r *run) announce(next job) {
	for _, note := range r.plan.Notes {
		if !slices.Contains(next.held, note.About) && !r.said.Has(note.Text) {
			r.said.Insert(note.Text)
			r.Say(note.Phase, note.Text)
		}
	}
	r.plan.Notes = nil
}
