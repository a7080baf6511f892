package diagnosis

import (
	"errors"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Finding is one thing worth knowing about a node. Message may quote files and the cluster.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
}

// NeedsAction reports whether the finding makes a node unhealthy.
func (f Finding) NeedsAction() bool { return f.Severity != Info }

// Err returns the finding as an error that carries its remedy.
func (f Finding) Err() error { return remedy.With(errors.New(f.Message), f.Remedy) }

// Healthy reports whether none of the findings needs action.
func Healthy(findings []Finding) bool { return !slices.ContainsFunc(findings, Finding.NeedsAction) }

func (k Kind) finding(message string) Finding {
	return Finding{Code: k.Code, Severity: k.Severity, Message: message, Remedy: k.Remedy}
}

// Unobservable is the finding for a node about which no facts could be had.
func Unobservable(err error) Finding {
	finding := nodeUnreadable.finding(err.Error())
	if next := remedy.Of(err); next != "" {
		finding.Remedy = next
	}
	return finding
}

// findings collects what the checks find.
type findings []Finding

func (list *findings) add(kind Kind, message string) {
	if finding := kind.finding(message); !slices.Contains(*list, finding) {
		*list = append(*list, finding)
	}
}

// Findings lists what is wrong with the node, most urgent first. It is never nil.
func (f *Facts) Findings() []Finding {
	list := findings{}
	if f.ManagedBy != "" {
		list.add(managedElsewhere, "the kubelet's credential is not for kubeadm-finalize to manage: "+f.ManagedBy)
		return list
	}
	f.checkLaunch(&list)
	f.checkServer(&list)
	switch blocker := f.Blocker(); {
	case blocker != nil && blocker.Code == clockWrong.Code: // no date can be judged
	case f.Joining():
		list.add(joining, "the kubelet is waiting for its first certificate")
	default:
		f.checkCredentials(&list)
		f.checkRenewal(&list)
		f.checkProcess(&list)
		f.checkControlPlane(&list)
	}
	rank := func(finding Finding) int {
		return slices.IndexFunc(Catalog, func(kind Kind) bool { return kind.Code == finding.Code })
	}
	slices.SortStableFunc(list, func(a, b Finding) int { return rank(a) - rank(b) })
	return list
}
