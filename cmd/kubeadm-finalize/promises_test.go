package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
)

const repositoryRoot = "../.."

// facts holds what the program is seen to offer, by topic. A fact is one line of the topic's file.
type facts map[string]sets.Set[string]

func (f facts) add(topic string, words ...string) {
	if f[topic] == nil {
		f[topic] = sets.New[string]()
	}
	f[topic].Insert(strings.Join(words, " "))
}

// TestPromises holds the program to what the manual of the release e97c7d6 shows, which scripts and
// dashboards rely on. The files in testdata/e97c7d6 are that part of what observe saw of the release.
// Additions need no line there. Remove a line only together with an upgrade step in CHANGELOG.md.
func TestPromises(t *testing.T) {
	t.Parallel()
	seen := observe(t)
	for topic := range seen {
		t.Run(topic, func(t *testing.T) {
			for line := range strings.Lines(readText(t, "testdata/e97c7d6/"+topic+".txt")) {
				if promise := strings.TrimSpace(line); !seen[topic].Has(promise) {
					t.Errorf("gone or changed: %s", promise)
				}
			}
		})
	}
	files, err := os.ReadDir("testdata/e97c7d6")
	if err != nil || len(files) != len(seen) {
		t.Errorf("%d topics were observed, but the promises are %v: %v", len(seen), files, err)
	}
}

func observe(t *testing.T) facts {
	seen := facts{}
	seen.add("module", regexp.MustCompile(`(?m)^module .*`).FindString(readText(t, repositoryRoot+"/go.mod")))
	for _, program := range []string{"kubeadm-finalize", "kubectl-finalize"} {
		root := newRootCommand(process{args: []string{program}})
		root.InitDefaultHelpCmd()
		root.InitDefaultCompletionCmd()
		observeCommand(seen, program, root)
	}
	observeNodeCommands(t, seen)
	observeClusterCommands(t, seen)
	observeFindingCodes(t, seen)
	observeUnits(t, seen)
	return seen
}

// observeCommand follows aliases as well as names, so a command may be renamed if its old name stays an alias.
func observeCommand(seen facts, path string, cmd *cobra.Command) {
	seen.add("commands", path)
	cmd.InitDefaultHelpFlag()
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			seen.add("flags", path, "--"+flag.Name)
			if flag.Shorthand != "" {
				seen.add("flags", path, "-"+flag.Shorthand)
			}
		})
	}
	for _, child := range cmd.Commands() {
		for _, name := range append([]string{child.Name()}, child.Aliases...) {
			observeCommand(seen, path+" "+name, child)
		}
	}
}

// observeFindingCodes counts a code that both has a row in the manual and is a string in the program.
// Most findings take a real kubelet to provoke, and this holds wherever the catalogs are kept.
func observeFindingCodes(t *testing.T, seen facts) {
	literals := sets.New[string]()
	eachFile(t, "internal", func(name, text string) {
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return
		}
		var source scanner.Scanner
		source.Init(token.NewFileSet().AddFile(name, -1, len(text)), []byte(text), nil, 0)
		for _, kind, literal := source.Scan(); kind != token.EOF; _, kind, literal = source.Scan() {
			if kind == token.STRING {
				literals.Insert(strings.Trim(literal, `"`))
			}
		}
	})
	row := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (?:error|warning|info) \\|")
	eachFile(t, "docs", func(_, text string) {
		for _, match := range row.FindAllStringSubmatch(text, -1) {
			if literals.Has(match[1]) {
				seen.add("findings", match[1])
			}
		}
	})
}

// observeUnits notes each unit, the variables that its commands use, and where they are set.
func observeUnits(t *testing.T, seen facts) {
	variable := regexp.MustCompile(`\$\{?(KUBEADM_FINALIZE_\w+)`)
	eachFile(t, "manifests/systemd", func(name, text string) {
		seen.add("systemd", name)
		for line := range strings.Lines(text) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
			case strings.HasPrefix(key, "Exec"):
				for _, match := range variable.FindAllStringSubmatch(value, -1) {
					seen.add("systemd", name, "uses", match[1])
				}
			case slices.Contains([]string{"EnvironmentFile", "WantedBy"}, key), key == "Environment" && strings.HasPrefix(value, "KUBEADM_FINALIZE_"):
				seen.add("systemd", name, key+"="+value)
			}
		}
	})
}

// eachFile visits the files below a directory of the repository.
func eachFile(t *testing.T, dir string, visit func(name, text string)) {
	err := filepath.WalkDir(filepath.Join(repositoryRoot, dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			visit(entry.Name(), readText(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
