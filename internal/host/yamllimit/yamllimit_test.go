package yamllimit

import (
	"errors"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestCheck(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for name, tc := range map[string]struct{ text, want string }{
		"empty":               {"", ""},
		"a modest alias":      {"a: &a {b: 1}\nc: *a\n", ""},
		"bad syntax":          {"a: [", ""},
		"at the depth":        {strings.Repeat("[", 64) + strings.Repeat("]", 64), ""},
		"past the depth":      {strings.Repeat("[", 65) + strings.Repeat("]", 65), "nested deeper"},
		"far past the depth":  {strings.Repeat("- ", 400_000), "nested deeper"},
		"many values":         {"[" + strings.Repeat("a,", 60_000) + "]", "lines and separators"},
		"a long value reused": {"a: &a " + long + "\nb: [" + strings.Repeat("*a,", 50) + "]", "aliases expand"},
		"in a later document": {"a: 1\n---\na: &a " + long + "\nb: [" + strings.Repeat("*a,", 50) + "]", "aliases expand"},
		"an alias of itself":  {"a: &a [*a]", "nested deeper"},
		"unmeasured aliases":  {"a: &a [*a", "cannot be decoded"},
	} {
		err := Check([]byte(tc.text))
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestNoWayOfNestingEscapesTheLimit(t *testing.T) {
	indented := func(lines ...string) func(int) string {
		return func(levels int) (text string) {
			for i := range levels {
				for _, line := range lines {
					text += strings.Repeat(" ", i) + line + "\n"
				}
			}
			return text
		}
	}
	repeated := func(open, shut string) func(int) string {
		return func(levels int) string { return strings.Repeat(open, levels) + "x" + strings.Repeat(shut, levels) }
	}
	for _, nest := range []func(int) string{indented("a:"), indented("a:", "-"), repeated("- ", ""), repeated("? ", ""), repeated("[a: ", "]"), repeated("{a: ", "}")} {
		for levels := range 70 {
			text := []byte(nest(levels))
			if refused := Check(text) != nil; refused != (measure(text) != nil) || levels == 69 && !refused {
				t.Fatalf("refused is %t for:\n%s", refused, text)
			}
		}
	}
}

func TestRedactKeepsThePlaceAndDropsTheContent(t *testing.T) {
	for text, want := range map[string]string{
		"yaml: line 3: did not find expected ',' or ']'":       "line 3: did not find expected ',' or ']'",
		`duplicate name "x" in list: [{x {secret}}]`:           "duplicate name",
		"yaml: unknown anchor 'secret' referenced":             "it is not the YAML or JSON expected here",
		"yaml: line 2: cannot unmarshal !!str `secret` into x": "it is not the YAML or JSON expected here",
	} {
		if got := Redact(errors.New(text)).Error(); got != "cannot be decoded: "+want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// FuzzCheck requires that whatever passes stays small when it is decoded.
func FuzzCheck(f *testing.F) {
	f.Add("a: &a [x, y]\nb: [*a, *a]\n---\n{\"c\": {<<: *a}}")
	f.Fuzz(func(t *testing.T, text string) {
		if Check([]byte(text)) != nil {
			return
		}
		if err := measure([]byte(text)); err != nil {
			t.Errorf("it was taken for small, but: %v", err)
		}
		if decoded, _ := yaml.YAMLToJSON([]byte(text)); len(decoded) > 8*maxBytes {
			t.Errorf("%d bytes became %d", len(text), len(decoded))
		}
	})
}
