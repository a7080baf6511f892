package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
)

// Help lists the commands in the order in which they are added: the main commands first, and phases in the order in
// which they run.
func init() { cobra.EnableCommandSorting = false }

// addCommandGroup adds commands to root. Help lists them under the given title.
func addCommandGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// maxUngroupedFlags is the longest list of flags that is easier to read without headings.
const maxUngroupedFlags = 12

// generalFlags is the title of the flags that are in no other group.
const generalFlags = "general"

// flagGroups are the sections of --help, in order. A flag is in the same group in every command.
var flagGroups = []struct {
	title string
	flags []string
}{
	{generalFlags, nil},
	{"new certificate", []string{"token", "token-file", "certificate"}},
	{"renewal", []string{"renew-before", controlPlaneFlag, renewalFlag}},
	{"cluster address and CA", []string{"api-server", "set-server", "set-ca"}},
	{"automation", []string{"unattended", "before-start", "interval", "repair", "max-concurrent-repairs"}},
	{"monitoring", []string{"metrics-file", "metrics-address"}},
	{"node", []string{"rootfs", "node-name", "config", "cert-dir", "kubelet-config", "kubelet-cert-dir", "kubelet-kubeconfig"}},
}

// groupAnnotation lets a command overrule flagGroups: kubectl's --token is not a bootstrap token.
const groupAnnotation = "kubeadm-finalize/group"

// addFlagGroup adds flags to cmd. Help lists them under the given title, after the usual groups.
func addFlagGroup(cmd *cobra.Command, title string, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{groupAnnotation: {title}} })
	cmd.Flags().AddFlagSet(flags)
}

func groupOf(flag *pflag.Flag) string {
	if title := flag.Annotations[groupAnnotation]; len(title) > 0 {
		return title[0]
	}
	for _, group := range flagGroups {
		if slices.Contains(group.flags, flag.Name) {
			return group.title
		}
	}
	return generalFlags
}

// groupFlagsInHelp makes the help of every command with many flags list them in sections. cliflag.SetUsageAndHelpFunc
// is not used, because it leaves out the examples and the subcommands.
func groupFlagsInHelp(root *cobra.Command) {
	plainUsage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		var sections cliflag.NamedFlagSets
		for _, group := range flagGroups {
			sections.FlagSet(group.title)
		}
		count := 0
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if !flag.Hidden {
					sections.FlagSet(groupOf(flag)).AddFlag(flag)
					count++
				}
			})
		}
		if count <= maxUngroupedFlags {
			return plainUsage(cmd)
		}
		// The flags are hidden while cobra prints the rest of the usage, and are then printed in sections.
		hide := func(hidden bool) {
			for _, section := range sections.FlagSets {
				section.VisitAll(func(flag *pflag.Flag) { flag.Hidden = hidden })
			}
		}
		cmd.Use, cmd.DisableFlagsInUseLine = cmd.Use+" [flags]", true
		out, usage := cmd.OutOrStderr(), &strings.Builder{}
		cmd.SetOut(usage)
		hide(true)
		err := plainUsage(cmd)
		hide(false)
		withoutLastLine, _, _ := strings.Cut(usage.String(), "\nUse \"")
		fmt.Fprint(out, withoutLastLine)
		cliflag.PrintSections(out, sections, 0)
		return err
	})
}

// unlistFlags leaves flags out of a command's help because they have no effect on it. The command still
// accepts them, so that a script or a unit can give the same flags to several commands.
func unlistFlags(cmd *cobra.Command, names ...string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || slices.Contains(names, flag.Name) })
}
