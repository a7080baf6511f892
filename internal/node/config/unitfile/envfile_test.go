package unitfile

import (
	"slices"
	"testing"
)

var environmentValues = map[string]string{
	"A=a b \r\n":           "a b",
	" A = \"a b\" \n":      "a b",
	"A='a\\\"' \"b\"c":     `a\"bc`,
	"A=a\"b\" # c":         `a"b" # c`,
	"A=\"a\" # c":          "a# c",
	"A=$B `c`":             "$B `c`",
	"A=\"a \\\n b\"":       "a  b",
	"A=\"a\nb\"":           "a\nb",
	"A=a\\\nb":             "ab",
	"A=a\\\r\nb":           "a",
	"A=\"a\\\r\nb\"":       "a\\\r\nb",
	`A="\"\\\$\n"`:         `"\$\n`,
	"A=\"never closed\nB=": "never closed\nB=",
	"#B=b\n;B=b\nB\n\nA=":  "",
}

func TestEnvironmentSyntax(t *testing.T) {
	for text, want := range environmentValues {
		if got, err := parseEnvironment(text, false); err != nil || !slices.Equal(got, []variable{{"A", want}}) {
			t.Errorf("%q: got %q (%v), want %q", text, got, err, want)
		}
	}
}
