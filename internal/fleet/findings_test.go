package fleet

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

func TestEveryFindingIsInTheManualAndHasItsOwnCode(t *testing.T) {
	manual, err := os.ReadFile("../../docs/fleet.md")
	if err != nil {
		t.Fatal(err)
	}
	for code, finding := range catalog {
		if row := fmt.Sprintf("| `%s` | %s |", code, finding.Severity); !strings.Contains(string(manual), row) || finding.Remedy == "" {
			t.Errorf("%s needs a remedy, and the row %q in docs/fleet.md", code, row)
		}
	}
	for _, kind := range diagnosis.Catalog {
		if _, taken := catalog[kind.Code]; taken {
			t.Errorf("%s is also a finding about one node", kind.Code)
		}
	}
}
