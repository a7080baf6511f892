package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	visit(newRootCommand(process{args: []string{"kubeadm-finalize"}}), func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("the example of %q does not run it: %q", cmd.CommandPath(), cmd.Example)
		}
	})
}
