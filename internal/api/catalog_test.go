package api

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"
)

var update = flag.Bool("update", false, "rewrite the table in docs/findings.md")

func TestTheManualListsEveryFinding(t *testing.T) {
	const page, header = "../../docs/findings.md", "| Code | Severity | Cause | Remedy |\n|---|---|---|---|\n"
	command := regexp.MustCompile(`(?m)(^|: +)((?:kubeadm|kubeadm-finalize|kubectl|systemctl|journalctl|crictl) .*)$`)
	var table strings.Builder
	codes := sets.New[Code]()
	for i, kind := range Catalog {
		if codes.Has(kind.Code) || kind.Cause == "" || kind.Remedy == "" {
			t.Errorf("%s needs a code of its own, a cause and a remedy", kind.Code)
		}
		if codes.Insert(kind.Code); i > 0 && kind.Scope != Catalog[i-1].Scope {
			table.WriteString("\n## About a cluster\n\nOnly [`cluster status`](fleet.md) makes these.\n\n" + header)
		}
		next := command.ReplaceAllString(kind.Remedy, "$1`$2`")
		next = strings.Join(strings.Fields(strings.NewReplacer("\n", "; ", "|", `\|`).Replace(next)), " ")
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
		t.Errorf("run \"go test ./internal/api -update\":\n%s", diff)
	}
}
