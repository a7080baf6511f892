// Package workflow runs the phases of kubeadm-finalize from another Go program.
//
// A run observes the node, lets the phases edit a plan, gets any certificate that the plan needs,
// refuses a result that the kubelet could not start from, commits it with a backup, restarts
// whatever has read the old files, proves against the API server that it works, and tells the cluster.
package workflow

import (
	"context"
	"io"
	"time"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
)

// ErrUnproven marks an error after which the node has been changed, but has not been seen working.
// After any other error, the kubelet's files are as they were.
var ErrUnproven = repair.ErrUnproven

// Options correspond to the flags of the same names. The zero value repairs this machine and prints nothing.
type Options struct {
	Rootfs     string
	Token      string
	SkipPhases []string
	DryRun     bool
	Offline    bool

	Progress io.Writer
}

// Result says what a run did.
type Result struct {
	// Changed says that files were changed or the kubelet restarted; in a dry run, that they would be.
	Changed bool
	// Verified says that the API server accepts the credential, and that the kubelet reports with it.
	Verified bool
}

// Run runs the given phases, which come from package phases.
// It ends with ctx, or after two minutes if ctx has no deadline.
func Run(ctx context.Context, options Options, phases ...kubeadm.Phase) (Result, error) {
	root, err := hostfs.New(options.Rootfs)
	if err != nil {
		return Result{}, err
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	outcome, err := Repair(ctx, ctx, repair.Options{
		Surveyor:  survey.Surveyor{Root: root, Now: time.Now, Offline: options.Offline},
		Policy:    plan.Policy{DryRun: options.DryRun, Token: options.Token},
		Phases:    phases,
		Selection: kubeadm.RunnerOptions{SkipPhases: options.SkipPhases},
		Say:       api.Progress{Out: options.Progress}.Say,
	})
	return Result{Changed: outcome.Changed(), Verified: outcome.Verified}, err
}
