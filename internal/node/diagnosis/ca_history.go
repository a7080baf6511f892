package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// oldPodsAfterExpiry is how long after the expiry of a replaced CA certificate "status" still names the old pods.
const oldPodsAfterExpiry = 7 * 24 * time.Hour

// CAHistory is what a control-plane node knows about earlier changes of the cluster's CA.
type CAHistory struct {
	// Published is the list of CAs in cluster-info. Asked means that the API server has answered, so that nil then
	// means that there is no list.
	Published *api.Announcement
	Asked     bool
	// Kept is this node's copy of that list, or nil. A copy that is not about this node's CA is ignored.
	Kept *api.Announcement
	// Err is why one of the two could not be read.
	Err error

	// ChainRejecter is the manifest of a static pod that would exit if the API server sent an endorsement, or "". No
	// run adds an endorsement then.
	ChainRejecter string
	// OldPods started before the last change. They are listed only if Surveyor.Thorough is set and OldPodsDeadline is
	// not zero.
	OldPods    []string
	OldPodsErr error
}

// Announcement returns the best list that the node has, or nil.
func (h CAHistory) Announcement() *api.Announcement { return cmp.Or(h.Published, h.Kept) }

// Lost reports whether cluster-info no longer has the list. "kubeadm init phase bootstrap-token" causes that.
func (h CAHistory) Lost() bool { return h.Asked && h.Published == nil && h.Kept != nil }

// Standing says how the list of CAs in cluster-info compares with a control-plane node's files.
type Standing int

// The standings. Outside a rotation, only a restore leads to the last two.
const (
	InStep        Standing = iota
	ClusterBehind          // the list is from before a change that this node has made
	NodeBehind             // the list has none of this node's CAs, and nothing here shows that it is out of date
)

// StandingOf compares a list of CAs with the files of a control-plane node that is not in a rotation.
func (f *Facts) StandingOf(listed *api.Announcement) Standing {
	own, kept := pki.Bundle(f.ControlPlane.CA(pki.ClusterCA).Chain), cmp.Or(f.CAHistory.Kept, &api.Announcement{})
	_, extendedHere := pki.Refresh(listed.CAs, own)
	retiredHere := listed.CAs.HasKey(kept.Retired...)
	abandonedHere := slices.ContainsFunc(kept.Abandoned, func(entry api.Abandonment) bool { return !listed.Abandons(entry.KeyHash) })
	switch {
	case len(own) == 0:
		return InStep // another finding says that the file cannot be read
	case retiredHere:
		return ClusterBehind
	case !slices.ContainsFunc(listed.ForServers(), own.HasKeyOf):
		return NodeBehind
	case extendedHere || abandonedHere:
		return ClusterBehind
	}
	return InStep
}

// RestoredFromBeforeARotation is the next step for NodeBehind.
const RestoredFromBeforeARotation = `if other control-plane nodes work, remove this node with "kubeadm reset", and join it again
otherwise restore /etc/kubernetes and /var/lib/kubelet/pki from a backup that was made after the rotation
if there is no such backup, see "After a restore" in the manual's page ca-rotate-trouble.md`

// Announcement returns the list of CAs from cluster-info on any kind of node, or nil.
func (f *Facts) Announcement() *api.Announcement {
	return cmp.Or(f.Trust.Announced, f.CAHistory.Announcement())
}

// OldPodsDeadline returns when pods from before the last CA change may lose the API server. It returns zero unless
// that time is near.
func (f *Facts) OldPodsDeadline() time.Time {
	if announced := f.CAHistory.Announcement(); announced != nil {
		if end := announced.OldPodsExpiry(f.ServerNow().Add(-oldPodsAfterExpiry)); end.Sub(f.ServerNow()) < caWarning {
			return end
		}
	}
	return time.Time{}
}

func (f *Facts) checkCAHistory(list *findings) {
	history := f.CAHistory
	const lacks = " lacks the cross-signed CA certificate, so clients that trust only the previous CA reject it"
	for _, leaf := range f.ControlPlane.Leaves {
		if leaf.MissingEndorsement(f.ServerNow()) != nil {
			list.add(api.CrossSignedCAMissing, leaf.Path+lacks)
		}
	}
	served := f.ControlPlane.Leaf(constants.APIServerCertAndKeyBaseName)
	if history.ChainRejecter != "" && len(served.Chain) == 1 && served.Issuer != nil && len(history.Announcement().Endorsements.EndorsementsOf(served.Issuer, f.ServerNow())) > 0 {
		list.advise(api.CrossSignedCAMissing, fmt.Sprintf("%s%s; it is not added, because the pod in %s would then exit", served.Path, lacks, history.ChainRejecter),
			"remove cp_detect from that manifest on each control-plane node, then:  "+api.CrossSignedCAMissing.Remedy)
	}
	if history.Lost() {
		list.add(api.CAChangePending, "kube-public/cluster-info has lost its list of CAs, which workers need to follow a change of the CA")
	}
	if published := history.Published; published != nil && !f.ControlPlane.Rotating {
		_, stale := pki.Refresh(f.ControlPlane.CA(pki.ClusterCA).Chain, published.CAs)
		switch standing := f.StandingOf(published); {
		case standing == NodeBehind:
			list.advise(api.CAChangePending, "the cluster has replaced its CA, and this node does not have the new one, so the workers cannot verify its API server", RestoredFromBeforeARotation)
		case standing == ClusterBehind && !published.UnderWay(): // otherwise the other nodes may still be finishing
			list.add(api.CAChangePending, "the list of CAs in kube-public/cluster-info is from before the last change of the CA, as after a restore of etcd")
		case stale:
			list.advise(api.CAChangePending, "the cluster's CA has been extended, and this node still has the previous CA certificate",
				"with the --out file of the node that extended the CA:  kubeadm-finalize ca extend --from FILE")
		}
	}
	if history.OldPods != nil {
		list.add(api.OldPodsExpiring, fmt.Sprintf("the previous CA certificate %s, and these pods may trust only that certificate: %s",
			f.describeEnd(f.OldPodsDeadline()), api.SomeOf(history.OldPods, "pod")))
	}
	if err := cmp.Or(history.Err, history.OldPodsErr); err != nil {
		list.advise(api.NotChecked, "could not check what an earlier change of the CA still needs: "+err.Error(), "to see the cluster's CAs:  kubeadm-finalize ca status")
	}
}
