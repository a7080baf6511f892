//go:build soak

package e2e

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// clusterStep says where a finding of "cluster status" is read, and where its step is followed.
type clusterStep struct {
	reader *lab.Node
	flags  []string
	// about is the node that has the finding. Without one it is about the whole cluster.
	about *lab.Node
	// on runs the command. It is the reader by default.
	on *lab.Node
	// byHand does what the step asks for after its command.
	byHand func(remedy string)
}

// followClusterStep waits for the finding, runs the first command that its remedy names, and requires that it goes.
// TestEveryErrorHasAStepThatIsFollowed looks for its calls: make them in a test's own body, with the code as a literal.
func followClusterStep(code string, step clusterStep) {
	t := step.reader.T()
	t.Helper()
	await := func(present bool) (found finding) {
		t.Helper()
		lab.Eventually(t, 4*time.Minute, func() error {
			status := readFleetStatus(step.reader, step.flags...)
			findings := status.Findings
			if step.about != nil {
				findings = status.node(step.about.Name).Findings
			}
			at := slices.IndexFunc(findings, func(f finding) bool { return f.Code == code })
			if (at >= 0) != present {
				time.Sleep(time.Second)
				return fmt.Errorf("want %s to be present: %t, in %+v", code, present, findings)
			}
			if present {
				found = findings[at]
			}
			return nil
		})
		return found
	}

	remedy := await(true).Remedy
	first := stepCommand.FindString(remedy)
	if first == "" {
		t.Fatalf("the step of %s names no command: %s", code, remedy)
	}
	if step.on == nil {
		step.on = step.reader
	}
	follow(step.on, first)
	if step.byHand != nil {
		step.byHand(remedy)
	}
	await(false)
}
