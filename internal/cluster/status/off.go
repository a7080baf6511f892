package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	// A node that is off is reported as an error once it has less time left than this. The alerts become critical at
	// the same point.
	lastDays = 7 * 24 * time.Hour
	// A node that is off needs no attention if its recovery token lasts longer than this.
	ampleTime = 30 * 24 * time.Hour
)

// addDeadline records until when the node may stay off, based on its recovery token and its certificates.
func (s *Snapshot) addDeadline(node *api.ClusterNode, seenAt time.Time) {
	expiry := firstExpiry(*node)
	if s.canReturn(*node, seenAt) {
		node.TokenWorksUntil = s.nodes[node.Name].returnsUntil
	}
	switch until := node.TokenWorksUntil; {
	case until.After(s.now) && (expiry.Equal(never) || until.After(expiry)):
		node.ReturnsUntil = until
	case !expiry.Equal(never):
		node.SwitchOnBefore = expiry
	}
}

// canReturn reports whether nothing is known to keep the node from using its recovery token. The node withdraws its own
// date for the obstacles that it can see. These are the ones that it cannot see or report.
func (s *Snapshot) canReturn(node api.ClusterNode, seenAt time.Time) bool {
	facts := s.nodes[node.Name]
	timerStopped := facts.reports.timer != nil && !facts.reports.timer.FreshAt(seenAt)
	return !s.access.RecoverySuspended() && !s.tokenDeleted(facts) && !timerStopped &&
		!slices.ContainsFunc(node.Findings, func(f api.Finding) bool {
			return f.Code == api.RecoveryTokenUnusable.Code || f.Code == api.NoSigner.Code
		})
}

// offFindings returns the findings for a node whose kubelet is not reporting, but which can still reconnect as far as
// is known.
func (s *Snapshot) offFindings(node api.ClusterNode, lastHeard time.Time) []api.Finding {
	silent := api.NodeSilent.Finding("the kubelet has never reported to the API server")
	if !lastHeard.IsZero() {
		silent.Message = "the kubelet last reported to the API server " + s.relative(lastHeard)
	}
	deadline := node.Deadline()
	left, date := deadline.Sub(s.now), deadline.UTC().Format(time.DateOnly)
	switch {
	case deadline.IsZero():
	case left < lastDays:
		return []api.Finding{api.SwitchOnSoon.Finding(fmt.Sprintf("the node is off or unreachable, and its deadline to rejoin by itself is %s (%s)", s.relative(deadline), date)), silent}
	case !node.ReturnsUntil.IsZero() && left > ampleTime:
		silent.Severity, silent.Message = api.Info, silent.Message+"; the node can reconnect by itself until "+date
	default:
		silent.Message += "; switch the node on before " + date
	}
	return []api.Finding{silent}
}

func (s *Snapshot) anyHoldsToken() bool {
	for _, node := range s.nodes {
		if !node.returnsUntil.IsZero() {
			return true
		}
	}
	return false
}

// enrolmentTime allows for two timer runs: one on a control-plane node, which offers the token, and then one on the
// worker, which takes it. The wait for each run can be 105 minutes.
const enrolmentTime = 4 * time.Hour

// tokenFindings are about a selected worker that holds no recovery token.
func (s *Snapshot) tokenFindings(facts nodeFacts) []api.Finding {
	if s.tokenDeleted(facts) {
		return []api.Finding{api.RecoveryTokenMissing.Finding("the worker's recovery token has been deleted from the cluster")}
	}
	if !facts.awaitsToken {
		return nil
	}
	finding := api.RecoveryTokenMissing.Finding("")
	switch {
	case facts.enrolment.Offered != "" && facts.enrolment.Held != api.TokenLost:
		finding.Message = "the worker has not taken the recovery token that was offered to it"
		finding.Remedy = "on the worker:  kubeadm-finalize install\nthen:           kubeadm-finalize run"
	case facts.enrolment.OfferFailed != "":
		finding.Message = "the worker has no recovery token, because the last sync failed to create one"
		return []api.Finding{finding}
	default:
		finding.Message = "the worker has no recovery token, and no sync has offered it one"
	}
	if s.now.Sub(facts.awaitsTokenSince) < enrolmentTime {
		finding.Severity = api.Info
		finding.Message += fmt.Sprintf("; this can take up to %.0f hours, because it depends on the timers", enrolmentTime.Hours())
	}
	return []api.Finding{finding}
}
