package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

const (
	formatPrometheus = "prometheus"
	formatNagios     = "nagios"
	formatDetector   = "node-problem-detector"
)

const metricsFileFlag = "metrics-file"

// statusFormats are those that "status" offers beside text and JSON.
var statusFormats = []string{formatPrometheus, formatNagios, formatDetector}

type statusFlags struct {
	nodeFlags
	output      format
	metricsFile string
}

func newStatusCommand(a *app) *cobra.Command {
	f := &a.statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the kubelet's client certificate and what is wrong with this node; changes nothing",
		Long: `Show the kubelet's client certificate and what is wrong with this node. Changes nothing.

Exits 0 only if the node was seen working, 2 if something needs action, and 3 if something could not be
checked. With -o nagios or -o node-problem-detector, it prints one line and uses that system's exit codes.`,
		Example: `  kubeadm-finalize status

  # For a script, without asking the API server
  kubeadm-finalize status --offline -o json

  # For node_exporter's textfile collector
  kubeadm-finalize status --metrics-file /var/lib/node_exporter/textfile_collector/kubeadm-finalize.prom`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), a) },
	}
	f.add(cmd.Flags())
	f.output.addFlag(cmd.Flags(), statusFormats...)
	cmd.Flags().StringVar(&f.metricsFile, metricsFileFlag, "", "Also write the metrics of -o prometheus to this file, replacing it atomically")
	return cmd
}

func (f *statusFlags) run(ctx context.Context, a *app) error {
	facts, observeErr := f.observe(ctx, a)
	reading := metrics.NewReading(facts, observeErr, a.now())
	reading.Protection = f.checkProtection(ctx, a, facts)
	var fileErr error
	if f.metricsFile != "" && ctx.Err() == nil { // an interrupted check says nothing about the node
		fileErr = f.writeMetrics(a, reading)
	}
	if f.output.isProbe() {
		if fileErr != nil && api.VerdictOf(reading.Findings) != api.VerdictNeedsAction {
			reading = metrics.NewReading(nil, fileErr, reading.Time)
		}
		return answerProbe(a.stdout, f.output, reading)
	}

	status := report.NewStatus(facts, observeErr)
	status.Protection = reading.Protection
	if _, isFinding := errors.AsType[*diagnosis.FindingError](observeErr); isFinding {
		observeErr = nil // the status already reports this error as a finding
	}
	var printErr error
	switch {
	case f.output.name == formatJSON:
		printErr = report.JSON(a.stdout, status)
	case f.output.name == formatPrometheus:
		printErr = reading.Prometheus(a.stdout)
	case observeErr == nil:
		printErr = status.Text(a.stdout)
	}
	// On a node that has not joined, there is nothing to check yet. The timer's service must not fail for that.
	if errors.Is(observeErr, fs.ErrNotExist) && cmp.Or(fileErr, printErr) == nil {
		report.Error(a.stderr, observeErr)
		return exitCode(exitUnproven)
	}
	if err := cmp.Or(observeErr, fileErr, printErr); err != nil || status.Healthy {
		return err
	}
	if status.Verdict == api.VerdictNotChecked {
		return exitCode(exitUnproven)
	}
	return exitCode(exitNeedsAction)
}

// checkProtection reports whether the node renews its certificates by itself. It returns nil for a kubelet that another
// system manages, and when no output would show the result. facts is nil if the node could not be read.
func (f *statusFlags) checkProtection(ctx context.Context, a *app, facts *diagnosis.Facts) *api.Protection {
	root, err := a.root()
	if err != nil || facts != nil && facts.Node == nil && facts.EtcdHost == nil || f.output.isProbe() && f.metricsFile == "" {
		return nil
	}
	checker := a.protection(root)
	if facts != nil {
		checker.ControlPlane, checker.Obstacle = facts.HasControlPlane(), facts.EtcdUnprotected()
	}
	ctx, cancel := f.bound(ctx)
	defer cancel()
	return new(checker.Check(ctx))
}

func (f *statusFlags) writeMetrics(a *app, reading metrics.Reading) error {
	root, err := a.root()
	if err != nil {
		return err
	}
	path := root.Abs(f.metricsFile)
	if err := change.CheckMutable(root, path); err != nil {
		return fmt.Errorf("cannot write the metrics: %w", err)
	}
	return reading.WriteTextfile(root, path)
}

func (n *nodeFlags) observe(ctx context.Context, a *app) (*diagnosis.Facts, error) {
	surveyor, err := n.surveyor(a)
	if err != nil {
		return nil, err
	}
	ctx, cancel := n.bound(ctx)
	defer cancel()
	return surveyor.TakeForVerdict(ctx)
}

// isProbe reports whether the format is a monitoring system's protocol: one line, and its own exit codes.
func (f *format) isProbe() bool { return f.name == formatNagios || f.name == formatDetector }

func answerProbe(out io.Writer, output format, reading metrics.Reading) exitCode {
	probe := reading.Nagios()
	if output.name == formatDetector {
		probe = reading.NodeProblemDetector()
	}
	fmt.Fprintln(out, probe.Line)
	return exitCode(probe.Exit)
}

// requestedStatusFormat finds the -o value of "status" on a command line that has failed. cobra may have stopped at
// cmd, before it parsed -o.
func requestedStatusFormat(cmd *cobra.Command, args []string) format {
	// If the mistake comes before the word "status", cmd is the root command, so the root is accepted too.
	if cmd.HasParent() && cmd.CommandPath() != cmd.Root().Name()+" status" {
		return format{}
	}
	// No other flag is defined here, so that a flag whose value is missing cannot take -o as its value.
	var output format
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "")
	output.addFlag(flags, statusFormats...)
	endsParsing := func(arg string) bool { return strings.HasPrefix(arg, "---") || strings.HasPrefix(arg, "--=") }
	// Errors are ignored, and the last valid format wins.
	_ = flags.ParseAll(slices.DeleteFunc(slices.Clone(args), endsParsing), func(flag *pflag.Flag, value string) error {
		_ = flag.Value.Set(value)
		return nil
	})
	return output
}
