// Package plan holds the state that a node should reach. Phases edit it; nothing here writes.
package plan

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node"
)

// Wishes are what the operator asks for beyond a repair.
type Wishes struct {
	RenewNow    bool // whether or not the certificate is due
	Certificate bool // they have brought one to install
	BeforeStart bool // the kubelet is about to start, and will rotate by itself
}

// Plan is the run data that the phases share.
type Plan struct {
	Facts  *diagnosis.Facts
	Wishes Wishes

	// Use is the credential on disk that the kubelet gets, unless a new one is issued.
	Use *node.Credential
	// Issue says why a new certificate is wanted. It is installed in the form that rotation calls for.
	Issue string

	FillStore   bool      // make the store's link lead to Use
	RetireStore bool      // remove whatever in the store cannot work
	Form        node.Form // what to make of the kubeconfig; empty to leave it
	// Settle makes the running kubelet match its files, even if they need no edit.
	Settle bool

	// ControlPlane renews the control plane's own certificates.
	ControlPlane []change.Edit

	Notes []Note
}

// Note is a line of progress, shown once the plan is final.
type Note struct {
	Phase, Text string
}

// Say adds a line of progress.
func (p *Plan) Say(phase, text string) { p.Notes = append(p.Notes, Note{phase, text}) }
