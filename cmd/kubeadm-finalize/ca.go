package main

import (
	"cmp"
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

// caPatience is how long --until waits for the other nodes before each stage. It allows for the longest time between two
// runs of a worker's timer.
const caPatience = 3 * time.Hour

const rotationExample = `  # On one control-plane node. The file holds the new keys.
  kubeadm-finalize ca rotate start --out /root/ca-rotation.pem --until finish --confirm

  # Meanwhile on each of the other control-plane nodes, with a copy of that file
  kubeadm-finalize ca rotate start --from /root/ca-rotation.pem --until finish --confirm`

func newCACommand(a *app) *cobra.Command {
	rotate := newGroupCommand("rotate", "Replace the CAs and their keys, in stages that keep the cluster working",
		newCAStartCommand(a),
		newCAMoveCommand(a, ca.Forward, "Move this node to the next stage, or on to the stage that --until names"),
		newCAMoveCommand(a, ca.Back, "Move this node back; at the first stage, this cancels the rotation on this node"),
	)
	rotate.Long = `Replace the CAs and their keys, in stages that keep the cluster working.

The stages are ` + strings.Join(stagesFor(ca.Forward), ", ") + `.
Every control-plane node must complete a stage before any begins the next. With --until, a command
waits for that by itself. Workers follow when their timer runs. "ca status" shows the next command
at any time.`
	rotate.Example = rotationExample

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
	var source ca.Source
	cmd := &cobra.Command{
		Use:   "extend",
		Short: "Give the CAs a later expiry and keep their keys, even after they have expired",
		Long: `Give the CAs a later expiry and keep their keys, even after they have expired.

Certificates that the CAs have signed stay valid. Run this command with --out on one control-plane
node, copy that file to the other control-plane nodes, and run it there with --from. If the cluster
has only one control-plane node, you need neither flag.`,
		Example: `  # On one control-plane node
  kubeadm-finalize ca extend --out /root/ca-extension.pem

  # On each of the other control-plane nodes, with a copy of that file. Workers follow when their timer runs.
  kubeadm-finalize ca extend --from /root/ca-extension.pem`,
	}
	addSourceFlags(cmd, &source, pki.CANames())
	cmd.PreRunE = func(*cobra.Command, []string) error { return checkSourceFlags(cmd, source) }
	return changesCA(a, cmd, new(ca.Request), func(ctx context.Context, options ca.Options) (repair.Outcome, error) {
		if err := a.readSource(ctx, options, &source); err != nil {
			return repair.Outcome{}, err
		}
		return ca.Extend(ctx, options, source)
	})
}

func newCAStartCommand(a *app) *cobra.Command {
	var source ca.Source
	request := ca.Request{Direction: ca.Forward}
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Create the new CAs or read them from a file, and run the first stage or all stages on this node",
		Long: `Create the new CAs or read them from a file, and run the first stage or all stages on this node.

Run this command with --out on one control-plane node, copy that file to the other control-plane
nodes, and run it there with --from. The file contains the new CA keys, so keep it secret. If the
cluster has only one control-plane node, you need neither flag.

With --until, the command goes on from stage to stage, and waits for the other nodes. You can repeat
it after an interruption. Without --until, "ca status" shows the next command.

sa.key and the tokens are kept, unless you give --after-leak or --ca sa.`,
		Example: rotationExample + `

  # Somebody has a copy of /etc/kubernetes, and the cluster has one control-plane node
  kubeadm-finalize ca rotate start --after-leak --until finish --confirm`,
	}
	addSourceFlags(cmd, &source, pki.CANames()+", "+pki.TokenKey)
	cmd.Flags().BoolVar(&source.AfterLeak, "after-leak", false, "Also replace sa.key, delete every bootstrap and recovery token, and make the workers refuse the old CA early; there is no way back after the stage \"switch\"")
	parseRequest := addRequestFlags(cmd, &request)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if source.AfterLeak && source.Names != nil {
			return usageError(cmd, errors.New("--ca cannot be used with --after-leak, which replaces every key"))
		}
		return cmp.Or(checkSourceFlags(cmd, source), parseRequest())
	}
	return changesCA(a, cmd, &request, func(ctx context.Context, options ca.Options) (repair.Outcome, error) {
		if err := a.readSource(ctx, options, &source); err != nil {
			return repair.Outcome{}, err
		}
		return ca.Start(ctx, options, source, request)
	})
}

func newCAMoveCommand(a *app, direction ca.Direction, short string) *cobra.Command {
	request := ca.Request{Direction: direction}
	cmd := &cobra.Command{Use: direction.String(), Short: short}
	cmd.Long = short + `.

Run this command on each control-plane node. With --until, it waits for the other nodes before each
stage, so start it on all of them at the same time. If a stage needs you to confirm something, the
command says what, and stops. Check it, then run the command again with --confirm.
"ca status" shows the stage of each node.`
	parseRequest := addRequestFlags(cmd, &request)
	cmd.PreRunE = func(*cobra.Command, []string) error { return parseRequest() }
	return changesCA(a, cmd, &request, func(ctx context.Context, options ca.Options) (repair.Outcome, error) {
		return ca.Move(ctx, options, request)
	})
}

// addRequestFlags gives a command the flags that say how far it goes. The result checks them, and completes the request.
func addRequestFlags(cmd *cobra.Command, request *ca.Request) (parse func() error) {
	stages, flags := stagesFor(request.Direction), cmd.Flags()
	until := flags.String("until", "", "The stage to reach, one of: "+strings.Join(stages, ", ")+". The command waits up to three hours for the other nodes before each stage, and --timeout then applies to each stage (default: do one stage, and do not wait)")
	flags.BoolVar(&request.Confirmed, "confirm", false, "Confirm the items that an earlier command on this node has listed; with --until, also confirm that clients outside the cluster have new certificates, and that you will restart older pods")
	flags.StringSliceVar(&request.LeaveBehind, "leave-behind", nil, "A worker not to wait for, such as a Windows node; it loses access to the cluster unless it follows by itself")
	return func() error {
		if !flags.Changed("until") {
			return nil
		}
		if !slices.Contains(stages, *until) {
			return usageError(cmd, errors.New("--until must be one of "+strings.Join(stages, ", ")))
		}
		request.Until = new(api.Stage)
		return request.Until.UnmarshalText([]byte(*until))
	}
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

// addSourceFlags gives a command the flags that say where its new CAs come from. names are the values of --ca.
func addSourceFlags(cmd *cobra.Command, source *ca.Source, names string) {
	flags := cmd.Flags()
	flags.StringVar(&source.Out, "out", "", "On the first of several control-plane nodes: the file to create, which you copy to the others")
	flags.StringVar(&source.From, "from", "", `On the other control-plane nodes: a copy of the --out file, or "-" for standard input`)
	flags.StringSliceVar(&source.Names, "ca", nil, "On the first node: what to change; one or more of "+names+" (default: every CA whose key is on this node)")
	flags.Var((*days)(&source.Lifetime), "lifetime", "On the first node: how long the CAs are valid from now, such as 1825d; at least 90d (default: caCertificateValidityPeriod in kubeadm-config, or ten years)")
}

func checkSourceFlags(cmd *cobra.Command, source ca.Source) error {
	switch flags := cmd.Flags(); {
	// An empty variable in a script must not turn a --from into the creation of other CAs.
	case source.Out != "" && source.From != "", flags.Changed("out") && source.Out == "", flags.Changed("from") && source.From == "":
		return usageError(cmd, errors.New("give either --out FILE (on the first control-plane node) or --from FILE (on each of the other control-plane nodes)"))
	case source.From != "" && (flags.Changed("ca") || flags.Changed("lifetime")):
		return usageError(cmd, errors.New("--ca and --lifetime cannot be used with --from, because the --from file decides which CAs change and when they expire"))
	case source.Out == standardOutput:
		return usageError(cmd, errors.New("--out must name a file, because an interrupted run continues from that file"))
	case flags.Changed("lifetime") && source.Lifetime < ca.MinLifetime:
		return usageError(cmd, fmt.Errorf(`--lifetime must be at least %dd; give it in days, such as 1825d for five years ("m" means minutes)`, ca.MinLifetime/(24*time.Hour)))
	}
	return nil
}

// readSource reads the --from file, and makes the paths absolute.
func (a *app) readSource(ctx context.Context, options ca.Options, source *ca.Source) error {
	root := options.Surveyor.Root
	if source.From != "" {
		reading, cancel := context.WithTimeout(ctx, caTimeout)
		defer cancel()
		content, err := a.readInput(reading, root, source.From)
		if err != nil {
			return err
		}
		source.Content = append([]byte{}, content...) // not nil, even if the file is empty
	}
	if source.From == standardInput {
		source.From = ""
	}
	source.Out, source.From = root.Abs(source.Out), root.Abs(source.From)
	return nil
}

// changesCA makes cmd run a change of the CAs. The command has no --unattended flag, so a timer cannot start such a
// change.
func changesCA(a *app, cmd *cobra.Command, request *ca.Request, change func(context.Context, ca.Options) (repair.Outcome, error)) *cobra.Command {
	var flags changeFlags
	flags.add(cmd.Flags())
	flags.timeout, cmd.Flags().Lookup("timeout").DefValue = caTimeout, caTimeout.String()
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.do(cmd.Context(), a, func(ctx context.Context, engine repair.Options) (repair.Outcome, error) {
			options := workflow.ForCA(engine)
			if request.Until != nil {
				ctx, options.Timeout, options.Patience = cmd.Context(), flags.timeout, caPatience
			}
			return change(ctx, options)
		})
	}
	return cmd
}
