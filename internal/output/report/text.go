// Package report writes what the user sees.
//
// Text from files or the cluster must stay text, so every line goes through Line: it cannot move
// the cursor, forge another line, or show a token.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// APIVersion is in every JSON object that a command prints.
const APIVersion = "kubeadm-finalize/v1"

// Header says what a JSON object is.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// NewHeader returns the header of an object of the given kind.
func NewHeader(kind string) Header { return Header{APIVersion, kind} }

// A token that stands alone; a host name may hold the same shape among other labels.
var bootstrapToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[^\w.-])([a-z0-9]{6})\.[a-z0-9]{16}($|[^\w.-])`)
})

// Line makes text safe to show as part of one line.
func Line(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return bootstrapToken().ReplaceAllString(safe.String(), "$1$2.****************$3")
}

// Progress prints lines in kubeadm's manner. Progress that cannot be written must not stop a repair.
type Progress struct{ Out io.Writer }

// Say prints one line.
func (p Progress) Say(phase, text string) { fmt.Fprintf(p.Out, "[%s] %s\n", phase, Line(text)) }

// JSON prints one object.
func JSON[T any](out io.Writer, object T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(object)
}

// Error prints an error, any notes on it, and its remedy.
func Error(out io.Writer, err error, notes ...string) {
	fmt.Fprintf(out, "error: %s\n", Line(err.Error()))
	for _, note := range notes {
		fmt.Fprintf(out, "  %s\n", Line(note))
	}
	writeRemedy(out, "", remedy.Of(err))
}

// Findings prints each finding. A remedy that several share in a row is printed once.
func Findings(out io.Writer, findings []diagnosis.Finding) {
	for i, finding := range findings {
		fmt.Fprintf(out, "%s %s: %s\n", finding.Severity, finding.Code, Line(finding.Message))
		if i+1 == len(findings) || findings[i+1].Remedy != finding.Remedy {
			writeRemedy(out, "  ", finding.Remedy)
		}
	}
}

func writeRemedy(out io.Writer, indent, next string) {
	label := "to fix it: "
	for line := range strings.Lines(next) {
		fmt.Fprintf(out, "%s%s%s\n", indent, label, Line(strings.TrimSuffix(line, "\n")))
		label = strings.Repeat(" ", len(label))
	}
}
