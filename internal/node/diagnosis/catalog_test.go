package diagnosis

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the table in docs/findings.md")

func TestTheManualListsEveryFinding(t *testing.T) {
	const page, header = "../../../docs/findings.md", "| Code | Severity | Cause | Remedy |\n|---|---|---|---|\n"
	command := regexp.MustCompile(`(?m)(^|: +)((?:kubeadm|kubeadm-finalize|kubectl|systemctl|journalctl) .*)$`)
	var table strings.Builder
	for _, kind := range Catalog {
		next := command.ReplaceAllString(kind.Remedy, "$1`$2`")
		next = strings.Join(strings.Fields(strings.ReplaceAll(next, "\n", "; ")), " ")
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", kind.Code, kind.Severity, kind.Cause, next)
	}

	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, listed, _ := strings.Cut(string(content), header)
	if *update {
		if err := os.WriteFile(page, []byte(introduction+header+table.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(table.String(), listed); diff != "" {
		t.Errorf("run \"go test ./internal/diagnosis -update\":\n%s", diff)
	}
}
