package api

import (
	"strings"
	"testing"
	"unicode"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"plain, and naïve":                       "plain, and naïve",
		"a\nerror: b\r\x1b[2J\u202e":             `a\nerror: b\r\x1b[2J\u202e`,
		`"abcdef.0123456789abcdef"`:              `"abcdef.****************"`,
		"open /abcdef.0123456789abcdef: no file": "open /abcdef.****************: no file",
		"node01.datacenterberlin.example":        "node01.datacenterberlin.example",
	} {
		if got := Line(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\x00\x9b\u2028b")
	f.Fuzz(func(t *testing.T, text string) {
		if line := Line(text); strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q became %q", text, line)
		}
	})
}
