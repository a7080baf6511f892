package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
)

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

// requestedStatusFormat finds the -o of "status" on a command line that cobra gave up on at cmd, perhaps before it got that far.
func requestedStatusFormat(cmd *cobra.Command, args []string) format {
	// A mistake in front of the word "status" ends the search at the root.
	if cmd.HasParent() && cmd.CommandPath() != cmd.Root().Name()+" status" {
		return format{}
	}
	// No other flag is known here, so that one which lacks its value cannot swallow the -o.
	var output format
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "")
	output.addFlag(flags, statusFormats...)
	endsParsing := func(arg string) bool { return strings.HasPrefix(arg, "---") || strings.HasPrefix(arg, "--=") }
	// The errors are of no interest: the last valid format counts.
	_ = flags.ParseAll(slices.DeleteFunc(slices.Clone(args), endsParsing), func(flag *pflag.Flag, value string) error {
		_ = flag.Value.Set(value)
		return nil
	})
	return output
}
