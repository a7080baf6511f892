package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
	"github.com/kubeadm-finalize/kubeadm-finalize/workflow"
)

// caTimeout allows for a turn, and for a restart of etcd and of each pod that needs it.
const caTimeout = 10 * time.Minute

func newCACommand(a *app) *cobra.Command {
	rotate := newGroupCommand("rotate", "Replace the CAs and their keys, one stage and one control-plane node at a time",
		newCAStartCommand(a),
		newCAMoveCommand(a, ca.Forward, "Do the next stage on this node, once the whole cluster is ready for it"),
		newCAMoveCommand(a, ca.Back, "Return this node to the stage before; from the first, leave the rotation"),
	)
	return newGroupCommand("ca", "Extend or replace the cluster's CAs, on control-plane nodes", newCAStatusCommand(a), newCAExtendCommand(a), rotate)
}

func newCAStatusCommand(a *app) *cobra.Command {
	var flags nodeFlags
	var output format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each CA, which nodes are behind, and the next command; changes nothing",
		Long: `Show each CA, which nodes are behind, and the next command; changes nothing.

Exits 2 if there is something to do, and 1 if the cluster could not be asked.`,
		Example: "  kubeadm-finalize ca status\n  kubeadm-finalize ca status -o json",
		Args:    noArgs,
		RunE: flags.withNode(a, func(ctx context.Context, surveyor survey.Surveyor) error {
			status, err := ca.Status(ctx, workflow.ForCA(repair.Options{Surveyor: surveyor}))
			switch {
			case err != nil:
				return err
			case output.name == formatJSON:
				err = report.JSON(a.stdout, status)
			default:
				err = report.CAStatus(a.stdout, status, a.now())
			}
			switch {
			case err != nil:
				return err
			case status.Error != nil:
				return remedy.With(errors.New(status.Error.Message), status.Error.Remedy)
			case status.Next != "":
				return exitCode(exitNeedsAction)
			}
			return nil
		}),
	}
	flags.add(cmd.Flags())
	output.addFlag(cmd.Flags())
	unlistFlags(cmd, "renew-before")
	return cmd
}

func newCAExtendCommand(a *app) *cobra.Command {
	return withCASource(a, ca.Extend, &cobra.Command{
		Use:   "extend",
		Short: "Give the CAs a later expiry and keep their keys, even after they have expired",
		Example: `  # On one control-plane node
  kubeadm-finalize ca extend --out /root/ca-extension.pem

  # On each of the others, with a copy of that file. Workers follow by their timer.
  kubeadm-finalize ca extend --from /root/ca-extension.pem`,
	})
}

func newCAStartCommand(a *app) *cobra.Command {
	return withCASource(a, ca.Start, &cobra.Command{
		Use:   "start",
		Short: "Make the new CAs or take them from a file, and do the first stage on this node",
		Example: `  # On one control-plane node. The file holds the new keys.
  kubeadm-finalize ca rotate start --out /root/ca-rotation.pem

  # On each of the others, with a copy of that file
  kubeadm-finalize ca rotate start --from /root/ca-rotation.pem`,
	})
}

func newCAMoveCommand(a *app, direction ca.Direction, short string) *cobra.Command {
	request := ca.Request{Direction: direction}
	cmd := &cobra.Command{Use: direction.String(), Short: short}
	stages := stagesFor(direction)
	var until string
	cmd.Flags().StringVar(&until, "until", "", "The stage to reach, so that a repeat goes no further: "+strings.Join(stages, ", ")+" (default: move by one stage)")
	cmd.Flags().BoolVar(&request.Confirmed, "confirm", false, "Confirm what only a person can know, as far as an earlier command on this node has shown it")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !cmd.Flags().Changed("until") {
			return nil
		}
		if !slices.Contains(stages, until) {
			return usageError(cmd, errors.New("--until must be one of "+strings.Join(stages, ", ")))
		}
		request.Until = new(api.Stage)
		return request.Until.UnmarshalText([]byte(until))
	}
	return changesCA(a, cmd, func(ctx context.Context, options ca.Options) (repair.Outcome, error) {
		return ca.Move(ctx, options, request)
	})
}

// stagesFor names the stages that a move in one direction can reach or finish.
func stagesFor(direction ca.Direction) (stages []string) {
	first, last := api.StagePrepare, api.StageFinish
	if direction == ca.Back {
		first, last = api.StageNone, api.StageReissue
	}
	for stage := first; stage <= last; stage++ {
		stages = append(stages, stage.String())
	}
	return stages
}

// withCASource gives a command the flags that say where its new CAs come from.
func withCASource(a *app, change func(context.Context, ca.Options, ca.Source) (repair.Outcome, error), cmd *cobra.Command) *cobra.Command {
	var source ca.Source
	flags := cmd.Flags()
	flags.StringVar(&source.Out, "out", "", "On the first control-plane node: the file to create for the others")
	flags.StringVar(&source.From, "from", "", `On any other: a copy of that file, or "-" for standard input`)
	flags.StringSliceVar(&source.Names, "ca", nil, "With --out: which of "+pki.CANames()+" (default: all whose keys are here)")
	flags.Var((*days)(&source.Lifetime), "lifetime", "With --out: how long from now the CAs last, such as 1825d; at least 90d (default: ten years)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case (source.Out == "") == (source.From == ""):
			return usageError(cmd, errors.New("give --out on the first control-plane node, and --from on each of the others"))
		case source.From != "" && (flags.Changed("ca") || flags.Changed("lifetime")):
			return usageError(cmd, errors.New("the --from file decides which CAs change, and how long they last"))
		case source.Out == standardOutput:
			return usageError(cmd, errors.New("--out must name a file, from which a run that is cut short can go on"))
		case flags.Changed("lifetime") && source.Lifetime < ca.MinLifetime:
			return usageError(cmd, fmt.Errorf(`--lifetime must be at least %dd; give it in days, such as 1825d for five years ("m" means minutes)`, ca.MinLifetime/(24*time.Hour)))
		}
		return nil
	}
	return changesCA(a, cmd, func(ctx context.Context, options ca.Options) (_ repair.Outcome, err error) {
		root := options.Surveyor.Root
		if source.From != "" {
			if source.Content, err = a.readInput(ctx, root, source.From); err != nil {
				return repair.Outcome{}, err
			}
		}
		if source.From == standardInput {
			source.From = ""
		}
		source.Out, source.From = root.Abs(source.Out), root.Abs(source.From)
		return change(ctx, options, source)
	})
}

// changesCA makes cmd run a change. It has no --unattended, so no timer can.
func changesCA(a *app, cmd *cobra.Command, change func(context.Context, ca.Options) (repair.Outcome, error)) *cobra.Command {
	var flags changeFlags
	flags.add(cmd.Flags())
	flags.timeout, cmd.Flags().Lookup("timeout").DefValue = caTimeout, caTimeout.String()
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.do(cmd.Context(), a, func(ctx context.Context, options repair.Options) (repair.Outcome, error) {
			return change(ctx, workflow.ForCA(options))
		})
	}
	return cmd
}
