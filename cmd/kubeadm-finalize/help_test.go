package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestHelpListsEveryFlagOnceAndLongListsInGroups(t *testing.T) {
	all := sets.New[string]()
	visit(newRootCommand(process{args: []string{"kubeadm-finalize"}}), func(cmd *cobra.Command) {
		help := invoke(t.Context(), t, append(strings.Fields(cmd.CommandPath()), "--help")...).want(0, cmd.Example).stdout
		count := 0
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if all.Insert(flag.Name); flag.Hidden {
					return
				}
				count++
				if rows := regexp.MustCompile(`(?m)^  (-\w,|   ) --`+flag.Name+` `).FindAllString(help, -1); len(rows) != 1 {
					t.Errorf("the help of %q lists --%s %d times", cmd.CommandPath(), flag.Name, len(rows))
				}
			})
		}
		if count > maxUngroupedFlags && strings.Count(help, " flags:\n") < 2 {
			t.Errorf("the %d flags of %q are not in groups", count, cmd.CommandPath())
		}
	})
	for _, group := range flagGroups {
		if unknown := sets.New(group.flags...).Difference(all); unknown.Len() > 0 {
			t.Errorf("no command has the %s flags %v", group.title, sets.List(unknown))
		}
	}
}
