package report

import (
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
)

// NewOutcome describes what the engine has done, and the error that it ended with, which may be nil.
func NewOutcome(done repair.Outcome, dryRun bool, err error) api.RunResult {
	return api.RunResult{
		Header:    api.NewHeader("RunResult"),
		NodeName:  done.NodeName,
		DryRun:    dryRun,
		Changed:   done.Changed(),
		Restarted: slices.Contains(done.Restarted, ledger.Kubelet),
		Verified:  done.Verified,
		Changes:   changes(done.Edits),
		Backup:    done.Backup,
		Findings:  append([]api.Finding{}, done.Findings...),
		Error:     api.NewFailure(err),
	}
}

func changes(edits []change.Edit) []api.Change {
	list := []api.Change{}
	for _, edit := range edits {
		list = append(list, api.Change{Action: edit.Action(), Path: edit.Path})
	}
	return list
}
