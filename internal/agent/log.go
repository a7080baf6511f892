package agent

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
)

// An agent runs for months, so it logs a state only when that state changes.

func (a *Agent) isNews(topic, state string) bool {
	if a.said == nil {
		a.said = map[string]string{}
	}
	previous := a.said[topic]
	a.said[topic] = state
	return state != previous
}

func (a *Agent) logFindings(findings []api.Finding) {
	var codes []api.Code
	for _, finding := range findings {
		codes = append(codes, finding.Code)
	}
	if !a.isNews("check", fmt.Sprint(codes)) {
		return
	}
	for _, finding := range findings {
		a.Log.Say("check", fmt.Sprintf("%s %s: %s", finding.Severity, finding.Code, finding.Message))
	}
	if api.VerdictOf(findings) == api.VerdictHealthy {
		a.Log.Say("check", "the kubelet's credential needs no action")
	}
}

func (a *Agent) logFailure(topic string, err error) {
	if err == nil {
		a.isNews(topic, "")
	} else if a.isNews(topic, err.Error()) {
		a.Log.Say(topic, err.Error())
	}
}
