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

// errNotJoined ends an unattended run early, as a success.
var errNotJoined = errors.New("this node has not finished joining a cluster")

// checkResult decides whether a run that has met no error may end as a success. Its errors are findings,
// so "run" and "status" give the same next step.
func (r *run) checkResult(facts *diagnosis.Facts) error {
	if r.Policy.DryRun && r.outcome.Changed() {
		return nil // the facts are those from before the change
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

func (r *run) mustSeeItWork(facts *diagnosis.Facts) bool {
	filesOnly := r.Surveyor.Offline || !r.Surveyor.Root.IsHost() && !facts.HasKubelet()
	switch {
	case !r.plan.MustWork || r.outcome.Verified || filesOnly || r.Policy.Trigger == plan.KubeletStart:
		return false
	case r.Policy.Unattended():
		return (facts.Node != nil || facts.EtcdHost != nil) && !facts.StoppedOnPurpose()
	}
	return true
}

// notJoined reports whether an unattended run has met a node that is yet to join, or is joining now. The
// kubelet gets its first certificate by itself, and a second request beside its own would only confuse.
// err is that of observing the node.
func (r *run) notJoined(facts *diagnosis.Facts, err error) bool {
	switch {
	case !r.Policy.Unattended():
		return false
	case err != nil:
		return errors.Is(err, fs.ErrNotExist)
	}
	// If the kubelet has tried before, only the API server can tell whether its token still works.
	return facts.Node != nil && facts.FirstBootstrap() && (!facts.Node.Kubeconfig.File.Exists() || facts.Server.Reachable())
}

// sayIdle does not claim that there is nothing to do on a node that has an error, or does not work.
func (r *run) sayIdle() {
	facts := r.plan.Facts
	if slices.ContainsFunc(facts.Findings(), isError) || r.mustSeeItWork(facts) && !facts.Works() {
		r.say("Changing nothing: the phases that ran cannot repair what is wrong with this node")
		return
	}
	r.say("Nothing to do")
}

func isError(finding api.Finding) bool { return finding.Severity == api.Error }
