package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

// changeFlags are the flags of every command that may change the kubelet's files.
type changeFlags struct {
	nodeFlags
	output format
	policy plan.Policy
}

func (c *changeFlags) add(flags *pflag.FlagSet) {
	c.nodeFlags.add(flags)
	c.output.addFlag(flags)
	flags.BoolVar(&c.policy.DryRun, "dry-run", false, "List what would be done, and change nothing")
}

// do runs a change within --timeout, and prints its outcome.
func (c *changeFlags) do(ctx context.Context, a *app, change func(context.Context, repair.Options) (repair.Outcome, error)) error {
	bounded, cancel := c.bound(ctx)
	defer cancel()
	progress := api.Progress{Out: a.stdout}
	if c.output.name == formatJSON {
		progress.Out = a.stderr
	}
	options := repair.Options{Policy: c.policy, Say: progress.Say}

	var done repair.Outcome
	var err error
	if options.Surveyor, err = c.surveyor(a); err == nil {
		options.Policy.DryRun = options.Policy.DryRun || c.configDryRun
		done, err = change(bounded, options)
		if needsReport(options, done) && ctx.Err() == nil {
			reporter := workflow.Reporter{Surveyor: options.Surveyor}
			if options.Policy.Trigger == plan.Timer {
				reporter.RunErr = err
			}
			a.report(ctx, reporter, func(text string) { progress.Say(reportLabel, text) })
		}
	} else if c.policy.Trigger == plan.Timer && !c.policy.DryRun && !c.settings.Offline {
		a.reportBadSettings(ctx, err, progress)
	}
	outcome := report.NewOutcome(done, options.Policy.DryRun, err)
	if c.output.name == formatJSON {
		_ = report.JSON(a.stdout, outcome) // the exit code reports the state of the node, not a failed write
	} else if err == nil && (!outcome.DryRun || !outcome.Changed) {
		report.Findings(a.stdout, outcome.Findings)
	}

	// The pre-start hook has done all that it can, so no error is printed. The exit code still means "not proven".
	if errors.Is(err, repair.ErrYetToStart) {
		progress.Say(kubelet.Phase, "The kubelet will now start with the new files")
		return exitCode(exitUnproven)
	}
	if err != nil && !errors.Is(err, repair.ErrUnproven) && !done.RolledBack {
		report.Error(a.stderr, err, "nothing was changed")
		return exitCode(exitFailed)
	}
	return err
}
