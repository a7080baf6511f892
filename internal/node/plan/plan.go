// Package plan is what the phases and the engine share: the changes that a node needs, and the
// services that read them. Nothing here knows a kind of credential, and nothing here writes.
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

// Plan is the run data of the phases. Each adds its own changes, and leaves the rest as it is.
type Plan struct {
	// Facts is never written to. A change that learns more from the API server puts a newer value here.
	Facts  *diagnosis.Facts
	Policy Policy
	// Surveyor is for changes and services that must ask something later. Phases only read Facts.
	Surveyor *survey.Surveyor
	// State returns the stored state as this run has changed it so far. Facts has the one that it found.
	State func() ledger.State
	// Say prints a line of progress at once, with the label of the phase whose work is being done.
	// Phases use Note instead, since they may run more than once.
	Say func(text string)

	// Services are all that run on this node, in the order in which they are restarted. The phases register them.
	// The node works only if the first does, so that one is proven after every restart.
	Services []Service
	// Gate is nil on a node that has nothing Gated.
	Gate Gate

	Changes      []Change
	Publications []Publication
	Notes        []Note
	// MustRepair lists the findings that the phases are there to repair. The run fails if one remains as an error.
	MustRepair []api.Code
	// MustWork says that the run fails unless the kubelet was seen working at its end.
	MustWork bool
}

// Note is a line of progress, shown once the plan is final.
type Note struct {
	Phase, Text string
	// About is the change that it describes, if any. It is not shown if that is held back.
	About Change
}

// Note adds a line of progress.
func (p *Plan) Note(phase, text string) { p.Notes = append(p.Notes, Note{Phase: phase, Text: text}) }

// Service returns the service of that name, or nil.
func (p *Plan) Service(name string) Service {
	if i := slices.IndexFunc(p.Services, func(s Service) bool { return s.Name() == name }); i >= 0 {
		return p.Services[i]
	}
	return nil
}

// Change brings one credential up to date, such as the kubelet's client certificate or one leaf of
// the control plane. It may turn out to need no edit. One that fails or is held back does not keep
// the others from being made.
type Change interface {
	// Urgent reports whether holding the change back could let a certificate expire.
	Urgent() bool

	// Hold returns why an unattended run must leave the credential alone, or "". It is asked again once
	// a new certificate is there, since the API server may only have answered to that.
	Hold() string

	// Need returns the certificate that must be obtained first, or nil. It may ask the API server,
	// but changes nothing. An error is passed on to Edits.
	Need(context.Context) (*issue.Need, error)

	// Edits returns the edits, in an order that leaves the node no worse off if they stop at any point.
	// If the need was not met, it returns either what is worth doing all the same, or that error.
	Edits(issue.Result) ([]change.Edit, error)

	// Affects lists the services that must match their files afterwards, even if this change has no edit.
	Affects() []Service

	// Record notes what later runs should know once the edits are made. Its failure does not stop the run,
	// so whatever must not be lost belongs in a Publication.
	Record(context.Context, *ledger.Writer, issue.Result, []change.Edit) error
}

// Plain can be embedded in a Change to give it the usual answer for every method but Edits.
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

// Touches reports whether one of the edits is to path.
func Touches(edits []change.Edit, path string) bool {
	return slices.ContainsFunc(edits, func(edit change.Edit) bool { return edit.Path == path })
}
