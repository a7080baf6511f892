// Package report writes what the user sees.
//
// Text from files or the cluster must stay text, so every line goes through api.Line: it cannot move
// the cursor, forge another line, or show a token.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// JSON prints one object.
func JSON[T any](out io.Writer, object T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(object)
}

// Error prints an error, any notes on it, and its remedy.
func Error(out io.Writer, err error, notes ...string) {
	fmt.Fprintf(out, "error: %s\n", api.Line(err.Error()))
	for _, note := range notes {
		fmt.Fprintf(out, "  %s\n", api.Line(note))
	}
	writeRemedy(out, "", remedy.Of(err))
}

// Findings prints each finding. If consecutive findings have the same next step, it is printed once.
func Findings(out io.Writer, findings []api.Finding) {
	for i, finding := range findings {
		fmt.Fprintf(out, "%s %s: %s\n", finding.Severity, finding.Code, api.Line(finding.Message))
		if i+1 == len(findings) || findings[i+1].Remedy != finding.Remedy {
			writeRemedy(out, "  ", finding.Remedy)
		}
	}
}

// writeRemedy prints a next step. One that is not a fix states its own purpose, as in "to see why: ...", and gets no label.
func writeRemedy(out io.Writer, indent, next string) {
	label := "to fix it: "
	if strings.HasPrefix(next, "to ") {
		label = ""
	}
	for line := range strings.Lines(next) {
		fmt.Fprintf(out, "%s%s%s\n", indent, label, api.Line(strings.TrimSuffix(line, "\n")))
		label = strings.Repeat(" ", len(label))
	}
}

// YAML prints one object.
func YAML[T any](out io.Writer, object T) error {
	text, err := yaml.Marshal(object)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}
