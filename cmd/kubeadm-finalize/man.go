//go:build man

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// With the build tag "man", the program only writes its man pages. The tag keeps the generator out of the release:
//
//	go run -tags man ./cmd/kubeadm-finalize DIR
func init() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run -tags man ./cmd/kubeadm-finalize DIR")
		os.Exit(exitFailed)
	}
	if err := writeManPages(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "writing the man pages:", err)
		os.Exit(exitFailed)
	}
	os.Exit(exitOK)
}

func writeManPages(dir string) error {
	root := newRootCommand(process{args: os.Args[:1], stdout: io.Discard, stderr: io.Discard})
	// The generator reads help as Markdown, which would run indented lines together.
	indented := regexp.MustCompile(`(?m)(^ +\S.*\n)+`)
	visit(root, func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Long, "```") { // kubeadm's list of phases comes fenced
			cmd.Long = indented.ReplaceAllString(cmp.Or(cmd.Long, cmd.Short)+"\n", "\n```\n$0```\n")
		}
		cmd.DisableAutoGenTag = true
	})
	return doc.GenManTree(root, &doc.GenManHeader{Source: "kubeadm-finalize", Manual: "kubeadm-finalize manual"}, dir)
}
