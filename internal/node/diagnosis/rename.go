package diagnosis

import (
	"fmt"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// FormerPair returns the kubelet's pair for another node, if none of its pairs is this node's.
func (f *Facts) FormerPair() (former *pki.Pair) {
	for _, pair := range []*pki.Pair{f.Node.Kubeconfig.Credential.Pair, f.Node.Store.Current.Pair} {
		switch {
		case pair == nil || pair.NodeName() == "":
		case pair.NodeName() == f.Name:
			return nil
		default:
			former = pair
		}
	}
	return former
}

// UnconfirmedRename returns an error if a new certificate would make this a new Node, and the operator has not said so.
func (f *Facts) UnconfirmedRename() error {
	former := f.FormerPair()
	if former == nil || f.NameGiven || f.Best() != nil {
		return nil
	}
	err := fmt.Errorf("the kubelet calls itself %q, but its certificate is for node %q, and a new name is a new Node", f.Name, former.NodeName())
	next := "to become a new one, unless another machine has that name, add:  --node-name " + f.Name
	if f.runsElsewhere(f.Server.Former, false) {
		return remedy.With(fmt.Errorf("%w; %q is alive on another machine", err, former.NodeName()), next)
	}
	return remedy.With(err, "to stay the old Node, unless another machine runs as it, restore the host name or set the kubelet's --hostname-override\n"+next)
}

// NameTaken returns the finding for a Node that another machine's kubelet keeps alive, or nil.
func (f *Facts) NameTaken() *api.Finding {
	if !f.runsElsewhere(f.Server.Presence, !f.Stopped() && f.Best() != nil) {
		return nil
	}
	return new(api.NodeNameTaken.Finding(fmt.Sprintf("another machine runs as Node %q: its boot ID is %s, and this one's is %s", f.Name, f.Server.Node.BootID, f.Boot.ID)))
}

// runsElsewhere reports whether a Node's status is another machine's, and that machine has been heard
// from since this one was switched on. Without the second part, it could be this machine before a reboot.
// If our own kubelet may be renewing the Lease, only the status shows who has been heard from.
func (f *Facts) runsElsewhere(seen Presence, oursMayRenew bool) bool {
	if f.Boot.ID == "" || f.Boot.At.IsZero() || seen.Node.BootID == "" || seen.Node.BootID == f.Boot.ID || seen.Heartbeat == nil || !seen.Heartbeat.Fresh(f.Now) {
		return false
	}
	heard := seen.Heartbeat.At
	if oursMayRenew {
		heard = seen.Node.ReportedAt
	}
	return heard.After(f.Boot.At) && heard.Before(f.Now.Add(time.Second))
}
