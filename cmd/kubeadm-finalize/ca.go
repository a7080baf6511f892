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

// caTimeout leaves time to wait for the control plane's Lease, and to restart etcd and each pod that depends on it.
const caTimeout = 10 * time.Minute

func newCACommand(a *app) *cobra.Command {
	rotate := newGroupCommand("rotate", "Replace the CAs and their keys, one stage and one control-plane node at a time",
		newCAStartCommand(a),
		newCAMoveCommand(a, ca.Forward, "Move this node to the next stage, if the whole cluster is ready for it"),
		newCAMoveCommand(a, ca.Back, "Move this node back by one stage; at the first stage, this cancels the rotation on this node"),
	)
	rotate.Long = `Replace the CAs and their keys, one stage and one control-plane node at a time.

The stages are ` + strings.Join(stagesFor(ca.Forward), ", ") + `.
Run each stage on every control-plane node before you begin the next stage. Workers follow when
their timer runs. "ca status" shows the next command at any time.`
	rotate.Example = `  # On one control-plane node
  kubeadm-finalize ca rotate start --out /root/ca-rotation.pem

  # On each of the other control-plane nodes, with a copy of that file
  kubeadm-finalize ca rotate start --from /root/ca-rotation.pem

  # Then once on each control-plane node. When all have completed the stage, repeat for the next stage
  kubeadm-finalize ca status
  kubeadm-finalize ca rotate next`

	group := newGroupCommand("ca", "Extend or replace the cluster's CAs, on control-plane nodes", newCAStatusCommand(a), newCAExtendCommand(a), rotate)
	group.Example = `  # See when the CAs expire, and what to do next
  kubeadm-finalize ca status

  # Give the CAs a later expiry, and keep their keys
  kubeadm-finalize ca extend --out /root/ca-extension.pem

  # Begin to replace the CAs and their keys
  kubeadm-finalize ca rotate start --out /root/ca-rotation.pem`
	return group
}

func newCAStatusCommand(a *app) *cobra.Command {
	var flags nodeFlags
	var output format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the CAs, the nodes that are behind, and the next command; changes nothing",
		Long: `Show the CAs, the nodes that are behind in a CA change, and the next command. Changes nothing.

Exits 2 if there is something to do, and 1 if the cluster's state could not be read.`,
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
		Long: `Give the CAs a later expiry and keep their keys, even after they have expired.

Certificates that the CAs have signed stay valid. Run this command with --out on one control-plane
node, copy that file to the other control-plane nodes, and run it there with --from.`,
		Example: `  # On one control-plane node
  kubeadm-finalize ca extend --out /root/ca-extension.pem

  # On each of the other control-plane nodes, with a copy of that file. Workers follow when their timer runs.
  kubeadm-finalize ca extend --from /root/ca-extension.pem`,
	})
}

func newCAStartCommand(a *app) *cobra.Command {
	return withCASource(a, ca.Start, &cobra.Command{
		Use:   "start",
		Short: "Create the new CAs or read them from a file, and run the first stage on this node",
		Long: `Create the new CAs or read them from a file, and run the first stage on this node.

Run this command with --out on one control-plane node, copy that file to the other control-plane
nodes, and run it there with --from. The file contains the new CA keys, so keep it secret.
Afterward, "ca status" shows the next command.`,
		Example: `  # On one control-plane node. The file holds the new keys.
  kubeadm-finalize ca rotate start --out /root/ca-rotation.pem

  # On each of the other control-plane nodes, with a copy of that file
  kubeadm-finalize ca rotate start --from /root/ca-rotation.pem`,
	})
}

func newCAMoveCommand(a *app, direction ca.Direction, short string) *cobra.Command {
	request := ca.Request{Direction: direction}
	cmd := &cobra.Command{Use: direction.String(), Short: short}
	cmd.Long = short + `.

Run this command on each control-plane node, one node at a time. If a stage needs you to confirm
something, the command says what, and stops. Check it, then run the command again with --confirm.
"ca status" shows the stage of each node.`
	stages := stagesFor(direction)
	var until string
	cmd.Flags().StringVar(&until, "until", "", "The stage to reach, one of: "+strings.Join(stages, ", ")+". A node that is already at that stage does nothing (default: move by one stage)")
	cmd.Flags().BoolVar(&request.Confirmed, "confirm", false, "Confirm that you have checked the items that this command listed when it last stopped on this node")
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

// stagesFor returns the names of the stages that a move in the given direction can reach or finish.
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
	flags.StringVar(&source.Out, "out", "", "On the first control-plane node: the file to create, which you copy to the other control-plane nodes")
	flags.StringVar(&source.From, "from", "", `On the other control-plane nodes: a copy of the --out file, or "-" for standard input`)
	flags.StringSliceVar(&source.Names, "ca", nil, "With --out: which CAs to change; one or more of "+pki.CANames()+" (default: every CA whose key is on this node)")
	flags.Var((*days)(&source.Lifetime), "lifetime", "With --out: how long the CAs are valid from now, such as 1825d; at least 90d (default: caCertificateValidityPeriod in kubeadm-config, or ten years)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case (source.Out == "") == (source.From == ""):
			return usageError(cmd, errors.New("give either --out (on the first control-plane node) or --from (on each of the other control-plane nodes)"))
		case source.From != "" && (flags.Changed("ca") || flags.Changed("lifetime")):
			return usageError(cmd, errors.New("--ca and --lifetime cannot be used with --from, because the --from file decides which CAs change and when they expire"))
		case source.Out == standardOutput:
			return usageError(cmd, errors.New("--out must name a file, because an interrupted run continues from that file"))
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

// changesCA makes cmd run a change of the CAs. The command has no --unattended flag, so a timer cannot start such a
// change.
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
