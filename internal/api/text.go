package api

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Line makes text safe to show as part of one line: it hides keys, tokens and passwords, and escapes what is not printable.
func Line(text string) string {
	var safe strings.Builder
	for _, r := range HideSecrets(text) {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// Clip is Line with a limit on the length.
func Clip(text string) string {
	const ellipsis = "..."
	if text = Line(text); len(text) <= maxTextLength {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextLength-len(ellipsis)], "") + ellipsis
}

// SomeOf lists the first few names and counts the rest.
func SomeOf(names []string, noun string) string {
	const named = 3
	if len(names) <= named {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %s", strings.Join(names[:named], ", "), Plural(len(names)-named, "more "+noun))
}

// Plural returns a count with its noun, such as "1 node" or "2 nodes".
func Plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// Relative formats a time as kubectl formats an age, such as "in 3d" or "5m ago".
func Relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

// Progress prints lines in kubeadm's format, "[phase] text", which scripts look for. Write errors are ignored, because
// they must not stop a repair.
type Progress struct{ Out io.Writer }

// Say prints one line.
func (p Progress) Say(phase, text string) { fmt.Fprintf(p.Out, "[%s] %s\n", phase, Line(text)) }
