//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestVerdicts(t *testing.T) {
	runTroubles(reportedTroubles, lab.Shared(t).Workers(t, 2)...)
}

// TestEveryErrorHasAStepThatIsFollowed needs no cluster. It keeps a new error from being added without its test.
func TestEveryErrorHasAStepThatIsFollowed(t *testing.T) {
	followed := map[string]bool{
		"RotationNotAuthorized":  true, // in TestNodesRotateAgainAfterClusterRepair
		"RepairHalted":           true, // in TestFleet
		"ControlPlaneHalted":     true, // in TestANodeThatIsSwitchedOffInItsTurn
		"ControllerManagerDown":  true, // in renewed-never-restarted
		"CSRNotApproved":         true, // in TestVerdictsOnTheCluster
		"LastCertificateExpired": true, // likewise
	}
	for _, tr := range slices.Concat(reportedTroubles, workerTroubles, controlPlaneTroubles, []trouble{expiredServer}) {
		followed[tr.code] = true
	}
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| error \\|.*\\| (.*) \\|$").FindAllStringSubmatch(string(shippedFile(t, "docs/findings.md")), -1)
	if len(rows) == 0 {
		t.Fatal("the manual lists no error")
	}
	for _, row := range rows {
		if code, step := row[1], row[2]; !followed[code] && !strings.HasPrefix(step, "the cause is outside kubeadm-finalize") {
			t.Errorf("no test follows the step of %s", code)
		}
	}
}
