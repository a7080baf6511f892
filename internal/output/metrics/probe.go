package metrics

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Probe is the answer of a check plugin: one line, without its newline, and an exit code.
type Probe struct {
	Line string
	Exit int
}

// The exit codes that the monitoring systems define.
const (
	nagiosOK, nagiosWarning, nagiosCritical, nagiosUnknown = 0, 1, 2, 3
	detectorOK, detectorProblem, detectorUnknown           = 0, 1, 2

	// detectorLimit is node-problem-detector's default max_output_length. The newline counts toward it.
	detectorLimit = 80
)

// Nagios answers as a Nagios or Icinga plugin, with the seconds left as performance data.
func (r Reading) Nagios() Probe {
	state, exit := "WARNING", nagiosWarning
	switch verdict := api.VerdictOf(r.Findings); {
	case r.unobservable || verdict == api.VerdictNotChecked:
		state, exit = "UNKNOWN", nagiosUnknown
	case verdict == api.VerdictHealthy:
		state, exit = "OK", nagiosOK
	case r.Findings[0].Severity == api.Error:
		state, exit = "CRITICAL", nagiosCritical
	}
	// Nagios reads a "|" as the start of the performance data.
	line := fmt.Sprintf("KUBELET CERTIFICATE %s - %s", state, strings.ReplaceAll(r.headline(), "|", "/"))
	separator := " |"
	perform := func(name string, life *Validity) {
		if life != nil {
			line += fmt.Sprintf("%s %s=%ds", separator, name, life.NotAfter.Sub(r.Time)/time.Second)
			separator = ""
		}
	}
	perform("in_use", r.InUse)
	perform("next_start", r.NextStart)
	return Probe{line, exit}
}

// NodeProblemDetector answers as a custom plugin of node-problem-detector.
func (r Reading) NodeProblemDetector() Probe {
	probe := Probe{r.headline(), detectorProblem}
	if verdict := api.VerdictOf(r.Findings); r.unobservable || verdict == api.VerdictNotChecked {
		probe.Exit = detectorUnknown
	} else if verdict == api.VerdictHealthy {
		probe.Exit = detectorOK
	}
	if len(probe.Line) >= detectorLimit {
		const ellipsis = "..."
		probe.Line = strings.ToValidUTF8(probe.Line[:detectorLimit-1-len(ellipsis)], "") + ellipsis
	}
	return probe
}

func (r Reading) headline() string {
	switch cause := api.Cause(r.Findings); {
	case cause != nil:
		return api.Line(fmt.Sprintf("%s: %s", cause.Code, cause.Message))
	case r.NextStart != nil:
		return "the kubelet's certificate is valid until " + pki.Moment(r.NextStart.NotAfter)
	}
	return "the kubelet's certificate needs no action"
}
