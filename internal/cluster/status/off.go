package status

import (
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

const (
	// A node that is off is an error from here on, as the alerts turn critical.
	lastDays = 7 * 24 * time.Hour
	// One whose recovery token lasts longer than this needs no attention.
	ampleTime = 30 * 24 * time.Hour
)

// addDeadline says how long the node may be off, going by its token and its certificates.
func (s *Snapshot) addDeadline(node *api.ClusterNode) {
	expiry := firstExpiry(*node)
	switch until := s.nodes[node.Name].returnsUntil; {
	case !s.access.RecoverySuspended() && until.After(s.now) && (expiry.Equal(never) || until.After(expiry)):
		node.ReturnsUntil = until
	case !expiry.Equal(never):
		node.SwitchOnBefore = expiry
	}
}

// offFindings are about a node whose kubelet does not report, and which can still come back as far as is known.
func (s *Snapshot) offFindings(node api.ClusterNode, lastHeard time.Time) []api.Finding {
	silent := api.NodeSilent.Finding("the kubelet has never reported")
	if !lastHeard.IsZero() {
		silent.Message = "the kubelet was last heard from " + s.relative(lastHeard)
	}
	deadline := node.Deadline()
	left, date := deadline.Sub(s.now), deadline.UTC().Format(time.DateOnly)
	switch {
	case deadline.IsZero():
	case left < lastDays:
		return []api.Finding{api.SwitchOnSoon.Finding(fmt.Sprintf("the node is off or cut off, and can no longer come back by itself %s (%s)", s.relative(deadline), date)), silent}
	case !node.ReturnsUntil.IsZero() && left > ampleTime:
		silent.Severity, silent.Message = api.Info, silent.Message+"; it returns by itself until "+date
	default:
		silent.Message += "; switch it on before " + date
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

// enrolmentTime allows for one run of a control plane's timer, which offers the token, and then one of
// the worker's, which takes it. Each may be 105 minutes away.
const enrolmentTime = 4 * time.Hour

// tokenFindings are about a selected worker that holds no recovery token.
func (s *Snapshot) tokenFindings(facts nodeFacts) []api.Finding {
	if !facts.awaitsToken {
		return nil
	}
	finding := api.RecoveryTokenMissing.Finding("")
	switch {
	case facts.enrolment.Offered != "" && facts.enrolment.Held != api.TokenLost:
		finding.Message = "the worker has not taken the recovery token that it is offered"
		finding.Remedy = "on the worker:  kubeadm-finalize install\nthen:           kubeadm-finalize run"
	case facts.enrolment.OfferFailed != "":
		finding.Message = "the worker has no recovery token, because the last sync failed to create one"
		return []api.Finding{finding}
	default:
		finding.Message = "the worker has no recovery token, and no sync has offered it one"
	}
	if s.now.Sub(facts.awaitsTokenSince) < enrolmentTime {
		finding.Severity = api.Info
		finding.Message += fmt.Sprintf("; the timers take up to %.0f hours for that", enrolmentTime.Hours())
	}
	return []api.Finding{finding}
}
