package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// FormerPair returns the kubelet's pair for another node, if none of its pairs is this node's.
// A name that differs only in case is this node's, because the kubelet turns its name to lower case.
func (f *Facts) FormerPair() (former *pki.Pair) {
	for _, pair := range []*pki.Pair{f.Node.Kubeconfig.Credential.Pair, f.Node.Store.Current.Pair} {
		switch {
		case pair == nil || pair.NodeName() == "":
		case strings.EqualFold(pair.NodeName(), f.Name):
			return nil
		default:
			former = pair
		}
	}
	return former
}

// renamed reports whether a new certificate would make this a new Node, and the operator has not said so.
func (f *Facts) renamed() bool { return f.FormerPair() != nil && !f.NameGiven && f.Best() == nil }

// UnconfirmedRename returns an error if a new certificate would make this a new Node, and the operator has not said so.
func (f *Facts) UnconfirmedRename() error {
	if !f.renamed() {
		return nil
	}
	former := f.FormerPair().NodeName()
	err := fmt.Errorf("the kubelet calls itself %q, but its certificate is for node %q, and a new name is a new Node", f.Name, former)
	if f.runsElsewhere(f.Server.Former, false) {
		err = fmt.Errorf("%w; %q is alive on another machine", err, former)
	}
	return remedy.With(err, f.renameStep("add to the same command:  --node-name "+f.Name))
}

// renameStep offers the old name first, unless another machine is known to run under it. confirm is the step that makes a new Node.
func (f *Facts) renameStep(confirm string) string {
	become := "to become a new Node, unless another machine runs as " + f.Name
	if f.Node.ControlPlane {
		become += " (the new Node will lack the control plane's role label and taint, and the old Node will stay NotReady)"
	}
	become += ":\n" + confirm
	if f.runsElsewhere(f.Server.Former, false) {
		return become
	}
	former := remedy.Quote(strings.ToLower(f.FormerPair().NodeName()))
	restore := fmt.Sprintf("restore the host name:  hostnamectl set-hostname %s\nor add --hostname-override=%[1]s to KUBELET_EXTRA_ARGS", former)
	if f.Kubelet.NodeNameOverridden {
		restore = "restore the kubelet's flag, which wins over the host name:  --hostname-override=" + former
	}
	return "to stay the old Node, unless another machine runs as it, " + restore + "\nthen:  systemctl restart kubelet\n" + become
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
