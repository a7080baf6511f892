package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
)

// changeFlags are those of every command that may change the kubelet's files.
type changeFlags struct {
	nodeFlags
	output  format
	options repair.Options
}

func (c *changeFlags) add(flags *pflag.FlagSet) {
	c.nodeFlags.add(flags)
	c.output.addFlag(flags)
	flags.BoolVar(&c.options.DryRun, "dry-run", false, "List what would be done, and change nothing")
}

// do runs a change within --timeout, and prints its outcome.
func (c *changeFlags) do(ctx context.Context, a *app, change func(context.Context, repair.Options) (report.Outcome, error)) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	options := c.options
	options.Progress = a.stdout
	if c.output.name == formatJSON {
		options.Progress = a.stderr
	}

	outcome := report.NewOutcome(options.DryRun)
	var err error
	if options.Surveyor, err = c.surveyor(a); err == nil {
		options.DryRun = options.DryRun || c.configDryRun
		outcome, err = change(ctx, options)
	}
	outcome.Error = report.NewFailure(err)
	if c.output.name == formatJSON {
		_ = report.JSON(a.stdout, outcome) // the exit code must tell what became of the node, not of the pipe
	} else if err == nil && (!options.DryRun || !outcome.Changed) {
		report.Findings(a.stdout, outcome.Findings)
	}

	if err != nil && !errors.Is(err, repair.ErrUnproven) {
		report.Error(a.stderr, err, "nothing was changed")
		return exitCode(exitFailed)
	}
	return err
}
