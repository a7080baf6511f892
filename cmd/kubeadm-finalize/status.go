package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/report"
)

func newStatusCommand(a *app) *cobra.Command {
	var node nodeFlags
	var output format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the kubelet's credential and what is wrong with it; changes nothing",
		Example: `  kubeadm-finalize status

  # For a script, without asking the API server
  kubeadm-finalize status --offline -o json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			facts, observeErr := node.observe(cmd.Context(), a)
			status := report.NewStatus(facts, observeErr)
			var err error
			switch {
			case output.name == formatJSON:
				err = report.JSON(a.stdout, status)
			case observeErr == nil:
				err = status.Text(a.stdout)
			}
			switch {
			case observeErr != nil:
				return observeErr
			case err == nil && !status.Healthy:
				return exitCode(exitNeedsAction)
			}
			return err
		},
	}
	node.add(cmd.Flags())
	output.addFlag(cmd.Flags())
	return cmd
}

func (n *nodeFlags) observe(ctx context.Context, a *app) (*diagnosis.Facts, error) {
	surveyor, err := n.surveyor(a)
	if err != nil {
		return nil, err
	}
	ctx, cancel := n.bound(ctx)
	defer cancel()
	return surveyor.Take(ctx)
}
