package report

import (
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Outcome is the output of every command that may change the kubelet's files.
type Outcome struct {
	Header
	NodeName string `json:"nodeName"`
	DryRun   bool   `json:"dryRun"`
	// Changed says that files were changed or the kubelet was restarted; in a dry run, that they would be.
	Changed   bool `json:"changed"`
	Restarted bool `json:"restarted"`
	// Verified says that the API server accepts the credential, and that the running kubelet reports with it.
	Verified bool                `json:"verified"`
	Changes  []Change            `json:"changes"`
	Backup   string              `json:"backup,omitempty"`
	Findings []diagnosis.Finding `json:"findings"` // what remains afterwards
	Error    *Failure            `json:"error,omitempty"`
}

// Change is one edit of a file.
type Change struct {
	Action string `json:"action"`
	Path   string `json:"path"`
}

// Failure is an error in JSON.
type Failure struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// NewOutcome describes what the engine has done, and the error that it ended with, which may be nil.
func NewOutcome(done repair.Outcome, dryRun bool, err error) Outcome {
	return Outcome{
		Header:    NewHeader("RunResult"),
		NodeName:  done.NodeName,
		DryRun:    dryRun,
		Changed:   done.Changed(),
		Restarted: slices.Contains(done.Restarted, journal.Kubelet),
		Verified:  done.Verified,
		Changes:   changes(done.Edits),
		Backup:    done.Backup,
		Findings:  append([]diagnosis.Finding{}, done.Findings...),
		Error:     NewFailure(err),
	}
}

func changes(edits []change.Edit) []Change {
	list := []Change{}
	for _, edit := range edits {
		list = append(list, Change{edit.Action(), edit.Path})
	}
	return list
}

// NewFailure returns err as JSON shows it. It keeps nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Line(err.Error()), remedy.Of(err)}
}
