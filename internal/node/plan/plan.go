// Package plan defines what the phases hand to the engine (package repair): the changes that a node needs, and the
// services that read the changed files. Its interfaces fit any kind of credential. The package writes nothing.
//
// To prove a service means to wait until it is seen working with its current files. The ledger is the state that runs
// keep on the node.
package plan

import (
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
)

// Plan is the run data that kubeadm's runner passes to the phases. Each phase adds its own changes, and leaves those
// of other phases alone.
type Plan struct {
	// Facts is what was observed on the node. Never modify the value that it points to. A Change that learns more from
	// the API server sets this field to an updated copy.
	Facts  *diagnosis.Facts
	Policy Policy
	// Surveyor lets changes and services observe the node again later in the run. Phases use only Facts.
	Surveyor *survey.Surveyor
	// State returns the stored state, including this run's updates. Facts.Ledger holds the state as it was when the
	// node was observed.
	State func() ledger.State
	// Say prints a progress line immediately, labeled with the current phase. Phases use Note instead, because they
	// may run more than once and would repeat the line.
	Say func(text string)

	// Services lists the services on this node in restart order. The phases register them. The node works only if the
	// first service (the kubelet) works, so a run that restarts or proves any service also proves the first service.
	// That extra proof is skipped if Facts.HasKubelet is false.
	Services []Service
	// Gate is nil if the node has no Gated change or service.
	Gate Gate

	Changes      []Change
	Publications []Publication
	Notes        []Note
	// MustRepair lists the codes of the findings that the phases are meant to repair. The run fails if such a finding
	// is still an error at the end.
	MustRepair []api.Code
	// MustWork makes the run fail unless the kubelet was seen working at the end of the run. Some runs are exempt, such
	// as an offline run and the pre-start hook; see mustSeeItWork in package repair.
	MustWork bool
}

// Note is a progress line that the engine prints after the phases have run. A run may plan several times, but it prints
// the same text only once.
type Note struct {
	Phase, Text string
	// About is the change that the note describes, or nil. If that change is postponed, the note is not printed.
	About Change
}

// Note adds a progress line to the plan.
func (p *Plan) Note(phase, text string) { p.Notes = append(p.Notes, Note{Phase: phase, Text: text}) }

// Service returns the service of that name, or nil.
func (p *Plan) Service(name string) Service {
	if i := slices.IndexFunc(p.Services, func(s Service) bool { return s.Name() == name }); i >= 0 {
		return p.Services[i]
	}
	return nil
}

// Change brings one credential up to date, such as the kubelet's client certificate or one control-plane certificate.
// It may turn out to need no edits. If one change fails or is postponed, the others are still made.
type Change interface {
	// Urgent reports whether postponing the change could let a certificate expire.
	Urgent() bool

	// Hold returns the reason why an unattended run must postpone the change, or "". The engine calls Hold again after
	// it has obtained a new certificate. That certificate may give the node access to the API server again, and the API
	// server may show a new reason to postpone, such as that the Node was deleted.
	Hold() string

	// Need returns the certificate that must be obtained before the edits can be made, or nil. It may query the API
	// server, but changes nothing. The engine passes any error to Edits in Result.Err.
	Need(context.Context) (*issue.Need, error)

	// Edits returns the file edits, ordered so that an interruption at any point leaves the node no worse off. If the
	// certificate could not be obtained, Edits returns either the edits that are useful without it, or Result.Err.
	//
	// The engine may call Edits several times, and also in a dry run, so Edits must change nothing. Until the
	// certificate from Need has been obtained, Result.Pair is a pki.Placeholder, which contains no certificate.
	Edits(issue.Result) ([]change.Edit, error)

	// Affects lists the services that must be running with their current files afterwards, even if this change has no
	// edits.
	Affects() []Service

	// Record stores what later runs should know. The engine calls it after the edits, if any, and before the restarts
	// and proofs. The run continues if Record fails, so anything that must not be lost belongs in a Publication.
	//
	// Record is not called if the change has failed or is postponed. It is also not called if the run has nothing to
	// obtain, edit, restart, prove or publish.
	Record(context.Context, *ledger.Writer, issue.Result, []change.Edit) error
}

// Plain can be embedded in a Change to provide defaults for every method except Edits.
type Plain struct{}

// Urgent implements Change.
func (Plain) Urgent() bool { return false }

// Affects implements Change.
func (Plain) Affects() []Service { return nil }

// Hold implements Change.
func (Plain) Hold() string { return "" }

// Need implements Change.
func (Plain) Need(context.Context) (*issue.Need, error) { return nil, nil }

// Record implements Change.
func (Plain) Record(context.Context, *ledger.Writer, issue.Result, []change.Edit) error { return nil }

// Touches reports whether any of the edits changes the file at path.
func Touches(edits []change.Edit, path string) bool {
	return slices.ContainsFunc(edits, func(edit change.Edit) bool { return edit.Path == path })
}
