package remedy

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

func TestTheOutermostStepWinsUnlessOneIsFinal(t *testing.T) {
	cause := errors.New("cause")
	for want, inner := range map[string]error{"general": With(cause, "exact"), "exact": Final(cause, "exact")} {
		err := With(fmt.Errorf("context: %w", inner), "general")
		if got := Of(err); got != want || !errors.Is(err, cause) {
			t.Errorf("got %q for %v, want %q", got, err, want)
		}
	}
}

func TestQuoteGivesOnePrintableWordThatBashReadsBack(t *testing.T) {
	if got := Quote("/etc/kubernetes/ca.key"); got != "/etc/kubernetes/ca.key" {
		t.Errorf("a plain path became %s", got)
	}
	for _, word := range []string{"", "a b", "a\nb", "it's", `"a\'`, "$HOME *", "\x1b[2J\r\xff"} {
		quoted := Quote(word)
		if strings.ContainsFunc(quoted, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q became %q", word, quoted)
		}
		read, err := exec.Command("bash", "-c", "printf '<%s>' "+quoted).Output()
		if err != nil || string(read) != "<"+word+">" {
			t.Errorf("bash reads %s as %q, %v", quoted, read, err)
		}
	}
}
