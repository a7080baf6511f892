// Package api holds every format that users may rely on: the findings, the JSON results, and the
// report on a Node. Fields and codes may be added. Renaming or removing one needs an upgrade step in CHANGELOG.md.
package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Severity says how urgent a finding is.
type Severity string

// The severities. Anything above Info needs action.
const (
	Error   Severity = "error"   // the node is out of the cluster, or will be after a restart
	Warning Severity = "warning" // the node will drop out if nothing is done
	Info    Severity = "info"
)

// Code names a kind of finding. Scripts and alerts rely on the values.
type Code string

// Finding is one thing worth knowing about a node or a cluster. Message may quote files and the cluster.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
}

// MarshalJSON hides keys, tokens and passwords, as Line does for text.
func (f Finding) MarshalJSON() ([]byte, error) {
	type plain Finding
	f.Message, f.Remedy = HideSecrets(f.Message), HideSecrets(f.Remedy)
	return json.Marshal(plain(f))
}

// NeedsAction reports whether the finding makes a node unhealthy.
func (f Finding) NeedsAction() bool { return f.Severity != Info }

// Err returns the finding as an error that carries its remedy.
func (f Finding) Err() error { return remedy.With(errors.New(f.Message), f.Remedy) }

// Verdict sums up the findings about a node.
type Verdict string

// The verdicts.
const (
	VerdictHealthy     Verdict = "healthy"
	VerdictNotChecked  Verdict = "not checked" // no problem was found, but not everything could be checked
	VerdictNeedsAction Verdict = "needs action"
)

// VerdictOf returns the overall result of the findings about a node.
func VerdictOf(findings []Finding) Verdict {
	switch {
	case slices.ContainsFunc(findings, Finding.NeedsAction):
		return VerdictNeedsAction
	case slices.ContainsFunc(findings, Finding.LeavesUnchecked):
		return VerdictNotChecked
	}
	return VerdictHealthy
}

// Cause returns the finding that decides the verdict, from a list with the most urgent first. It is nil for a healthy node.
func Cause(findings []Finding) *Finding {
	for _, finding := range findings {
		if finding.NeedsAction() || finding.LeavesUnchecked() {
			return &finding
		}
	}
	return nil
}

// LeavesUnchecked reports whether the finding says that something was not checked.
func (f Finding) LeavesUnchecked() bool {
	return f.Code == NotChecked.Code || f.Code == ManagedElsewhere.Code || f.Code == ServerUnreachable.Code
}

// Finding returns a finding of this kind.
func (k Kind) Finding(message string) Finding {
	return Finding{Code: k.Code, Severity: k.Severity, Message: message, Remedy: k.Remedy}
}

// SortFindings puts the most severe findings first, and keeps the order within a severity.
func SortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(rank(b), rank(a)) })
}

// rank orders severities. An unknown severity, which a newer agent may send, counts as a warning.
func rank(f Finding) int {
	switch f.Severity {
	case Error:
		return 2
	case Info:
		return 0
	}
	return 1
}
