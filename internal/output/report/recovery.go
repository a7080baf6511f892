package report

import (
	"fmt"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// RecoveryPhase is the prefix of the lines that the "cluster recovery" commands print.
const RecoveryPhase = "cluster-recovery"

// ClusterRecovery prints what was done, or would be. The notes come last, so that they stay on the screen after a long
// list.
func ClusterRecovery(say func(phase, text string), r api.ClusterRecovery) {
	for _, change := range r.Changes {
		line := done(change.Action, strings.TrimSpace(change.Kind+" "+change.Name), r.DryRun)
		if change.Node != "" {
			line += fmt.Sprintf(" for node %q", change.Node)
		}
		if change.Reason != "" {
			line += ": " + change.Reason
		}
		say(RecoveryPhase, line)
	}
	if len(r.Changes) == 0 && r.Error == nil {
		say(RecoveryPhase, "Nothing to do")
	}
	if r.Workers > 0 {
		say(RecoveryPhase, fmt.Sprintf("Workers that hold a token: %d of %d", r.Holding, r.Workers))
	}
	for _, note := range r.Notes {
		say(RecoveryPhase, note)
	}
}

// done returns a line such as "Created X", or "Would create X" in a dry run. The verb must end in "e".
func done(verb, object string, dryRun bool) string {
	if dryRun {
		return "Would " + verb + " " + object
	}
	return strings.ToUpper(verb[:1]) + verb[1:] + "d " + object
}
