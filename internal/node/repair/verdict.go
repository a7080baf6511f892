package repair

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// errNotJoined ends an unattended run early. The run counts as a success.
var errNotJoined = errors.New("this node has not finished joining a cluster")

// checkResult decides whether a run that had no error counts as a success. It builds its errors from findings, so that
// "run" and "status" give the same next step.
func (r *run) checkResult(facts *diagnosis.Facts) error {
	if r.Policy.DryRun && r.outcome.Changed() {
		return nil // the facts describe the node without the change
	}
	var err error
	findings := r.outcome.Findings
	uncleared := slices.IndexFunc(findings, func(finding api.Finding) bool {
		return isError(finding) && slices.Contains(r.plan.MustRepair, finding.Code)
	})
	switch cause := api.Cause(findings); {
	case uncleared >= 0:
		err = findings[uncleared].Err()
	case r.mustSeeItWork(facts) && !facts.Works() && cause != nil:
		err = fmt.Errorf("the node was not seen working: %w", cause.Err())
	}
	if r.outcome.Changed() {
		return Unproven(err)
	}
	return err
}

// mustSeeItWork reports whether the run has to fail unless the facts show a working node.
func (r *run) mustSeeItWork(facts *diagnosis.Facts) bool {
	filesOnly := r.Surveyor.Offline || !r.Surveyor.Root.IsHost() && !facts.HasKubelet()
	switch {
	case !r.plan.MustWork || r.outcome.Verified || filesOnly || r.Policy.Trigger == plan.KubeletStart:
		// The node is already proven, or this run is not required or not able to see it working.
		return false
	case r.Policy.Unattended():
		// An unattended run does not fail because of a kubelet that this tool does not manage, or that an
		// administrator has stopped.
		return (facts.Node != nil || facts.EtcdHost != nil) && !facts.StoppedOnPurpose()
	}
	return true
}

// notJoined reports whether an unattended run is on a node that has not joined a cluster, or is joining now. Such a
// kubelet requests its first certificate by itself, and a second request would only cause confusion. err is the error
// from observing the node.
func (r *run) notJoined(facts *diagnosis.Facts, err error) bool {
	switch {
	case !r.Policy.Unattended():
		return false
	case err != nil:
		return errors.Is(err, fs.ErrNotExist)
	}
	// If the kubeconfig exists, the kubelet has already tried to get its first certificate. It may still be joining, or
	// it may be stuck with a bootstrap token that no longer works. FirstBootstrap is false if the API server rejects
	// the token. If the API server is unreachable, the two cases look the same, and the node does not count as joining.
	return facts.Node != nil && facts.FirstBootstrap() && (!facts.Node.Kubeconfig.File.Exists() || facts.Server.Reachable())
}

// sayIdle prints that the run changes nothing. It says "Nothing to do", unless a finding is an error, or the node must
// be seen working (see mustSeeItWork) and was not.
func (r *run) sayIdle() {
	facts := r.plan.Facts
	if slices.ContainsFunc(facts.Findings(), isError) || r.mustSeeItWork(facts) && !facts.Works() {
		r.say("Changing nothing: the phases that ran cannot repair this node's problem; its next step is printed below")
		return
	}
	r.say("Nothing to do")
}

func isError(finding api.Finding) bool { return finding.Severity == api.Error }
