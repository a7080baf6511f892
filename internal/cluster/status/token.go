package status

import (
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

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
