package main

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// parseOnly puts a command line through the real commands and flags, but runs nothing.
// It returns the command that would have run.
func parseOnly(program string, args []string) (*cobra.Command, error) {
	root := newRootCommand(process{args: append([]string{program}, args...), stdout: io.Discard, stderr: io.Discard})
	parsed := errors.New("parsed")
	visit(root, func(cmd *cobra.Command) {
		cmd.PersistentPreRun = nil
		// A group keeps its refusal, which is how an unknown subcommand is found.
		if cmd.RunE != nil && reflect.ValueOf(cmd.RunE).Pointer() != reflect.ValueOf(requireSubcommand).Pointer() {
			cmd.RunE = func(*cobra.Command, []string) error { return parsed }
		}
	})
	switch cmd, err := root.ExecuteC(); {
	case errors.Is(err, parsed):
		return cmd, nil
	case err == nil:
		return nil, errors.New("it only prints help")
	default:
		return nil, err
	}
}

func TestEveryExampleParsesAndOneRunsItsCommand(t *testing.T) {
	for program, name := range map[string]string{"kubeadm-finalize": "kubeadm-finalize", pluginFile: pluginName} {
		visit(newRootCommand(process{args: []string{program}}), func(cmd *cobra.Command) {
			shown := false
			for line := range strings.Lines(cmd.Example) {
				arguments, ours := strings.CutPrefix(strings.TrimSpace(line), name+" ")
				if !ours {
					continue // a comment, or another program's line
				}
				isRedirection := func(word string) bool { return strings.ContainsAny(word[:1], "<>") }
				ran, err := parseOnly(program, slices.DeleteFunc(strings.Fields(arguments), isRedirection))
				if err != nil {
					t.Errorf("in the help of %q, %q fails: %v", cmd.CommandPath(), line, err)
					continue
				}
				shown = shown || strings.HasPrefix(ran.CommandPath()+" ", cmd.CommandPath()+" ")
			}
			if !shown {
				t.Errorf("no example of %q runs it or a command below it: %q", cmd.CommandPath(), cmd.Example)
			}
		})
	}
}
