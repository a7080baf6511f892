package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
)

// formatShort prints the version alone, as in "kubeadm version".
const formatShort = "short"

// The Makefile sets these. "go install" does not, but records them in the build information.
var version, commit string

func newVersionCommand(a *app) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and the commit that it was built from",
		Args:  noArgs,
		RunE: func(*cobra.Command, []string) error {
			info := readVersion()
			switch output.name {
			case formatJSON:
				return report.JSON(a.stdout, info)
			case formatYAML:
				return report.YAML(a.stdout, info)
			case formatShort:
				_, err := fmt.Fprintln(a.stdout, info.Version)
				return err
			}
			_, err := fmt.Fprintf(a.stdout, "kubeadm-finalize %s (commit %s, %s, %s)\n", info.Version, info.Commit, info.GoVersion, info.Platform)
			return err
		},
	}
	output.addFlag(cmd.Flags(), formatYAML, formatShort)
	return cmd
}

func readVersion() api.Version {
	var builtVersion, builtCommit string
	if build, ok := debug.ReadBuildInfo(); ok {
		builtVersion = build.Main.Version
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				builtCommit = setting.Value
			}
		}
	}
	return api.Version{
		Header:    api.NewHeader("Version"),
		Version:   cmp.Or(version, builtVersion, "unknown"),
		Commit:    cmp.Or(commit, builtCommit, "unknown"),
		GoVersion: runtime.Version(),
		Platform:  runtime.GOOS + "/" + runtime.GOARCH,
	}
}
