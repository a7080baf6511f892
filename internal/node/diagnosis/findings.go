package diagnosis

import (
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Unobservable is the finding for a node about which no facts could be had.
func Unobservable(err error) api.Finding {
	finding := api.NodeUnreadable.Finding(err.Error())
	if next := remedy.Of(err); next != "" {
		finding.Remedy = next
	}
	return finding
}

// findings collects what the checks find.
type findings []api.Finding

func (list *findings) add(kind api.Kind, message string) {
	if finding := kind.Finding(message); !slices.Contains(*list, finding) {
		*list = append(*list, finding)
	}
}

// Findings lists what is wrong with the node, most urgent first. It is never nil.
func (f *Facts) Findings() []api.Finding {
	list := findings{}
	if f.ManagedBy != "" {
		list.add(api.ManagedElsewhere, "the kubelet's credential is not for kubeadm-finalize to manage: "+f.ManagedBy)
		return list
	}
	f.checkLaunch(&list)
	f.checkServer(&list)
	switch blocker := f.Blocker(); {
	case blocker != nil && blocker.Code == api.ClockWrong.Code: // no date can be judged
	case f.Joining():
		list.add(api.Joining, "the kubelet is waiting for its first certificate")
	default:
		f.checkCredentials(&list)
		f.checkRenewal(&list)
		f.checkProcess(&list)
		f.checkControlPlane(&list)
	}
	rank := func(finding api.Finding) int {
		return slices.IndexFunc(api.Catalog, func(kind api.Kind) bool { return kind.Code == finding.Code })
	}
	slices.SortStableFunc(list, func(a, b api.Finding) int { return rank(a) - rank(b) })
	return list
}
