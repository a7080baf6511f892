package unitfile

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzEnvironmentFile requires that whatever is read can be written back and read again.
func FuzzEnvironmentFile(f *testing.F) {
	for text := range environmentValues {
		f.Add(text, false)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, text string, commentsContinue bool) {
		variables, _ := parseEnvironment(text, commentsContinue)
		var written strings.Builder
		for _, variable := range variables {
			written.WriteString(variable.name + `="` + quote.Replace(variable.value) + "\"\n")
		}
		if again, err := parseEnvironment(written.String(), false); err != nil || !slices.Equal(again, variables) {
			t.Errorf("%q became %q (%v)", variables, again, err)
		}
	})
}

// FuzzWords requires that words survive being quoted and split again.
func FuzzWords(f *testing.F) {
	f.Add(`a "b c" 'd\'' \x41\101\u00e9 \q "" \`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, rules := range []syntax{strict, tolerant, relaxed} {
			words, _ := split(strings.ReplaceAll(text, "\x00", ""), rules)
			var written strings.Builder
			for _, word := range words {
				written.WriteString(strconv.Quote(word) + " ")
			}
			if again, err := split(written.String(), strict); err != nil || !slices.Equal(again, words) {
				t.Errorf("%q became %q (%v)", words, again, err)
			}
		}
	})
}

// FuzzUnit requires that a unit means the same with Windows line ends, and that its command expands.
func FuzzUnit(f *testing.F) {
	f.Add("[Service]\nEnvironment=\"A=a b\" B=%n\nExecStart=-/k $A \\\n# c\n ${B} ; /j \\;\n")
	expand := func(text string) []Word {
		var service Service
		_ = service.Apply("a test", []byte(text), Specifiers{Unit: "k.service"})
		expander := expander{environment: service.Environment, used: map[string]bool{}}
		for _, command := range service.Commands {
			for _, arg := range command.Args {
				expander.add(Word{arg, command.Program}, command.Literal)
			}
		}
		return expander.words
	}
	f.Fuzz(func(t *testing.T, text string) {
		plain := expand(text)
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			return
		}
		if windows := expand(strings.ReplaceAll(text, "\n", "\r\n")); !slices.Equal(plain, windows) {
			t.Errorf("%q became %q", plain, windows)
		}
	})
}
