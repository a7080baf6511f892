package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// FormerPair returns the kubelet's certificate and key if they name another node, and no certificate names this node.
// Names are compared without case, because the kubelet converts its name to lower case.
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

// renamed reports whether a new certificate would register this machine as a new Node, and the operator has not
// confirmed that with --node-name.
func (f *Facts) renamed() bool { return f.FormerPair() != nil && !f.NameGiven && f.Best() == nil }

// UnconfirmedRename returns an error with a next step if renamed is true.
func (f *Facts) UnconfirmedRename() error {
	if !f.renamed() {
		return nil
	}
	former := f.FormerPair().NodeName()
	err := fmt.Errorf("the kubelet's node name is %q, but its certificate is for node %q; a certificate for the new name would register a new Node", f.Name, former)
	if f.runsElsewhere(f.Server.Former, false) {
		err = fmt.Errorf("%w; %q is running on another machine", err, former)
	}
	return remedy.With(err, f.renameStep("add to the same command:  --node-name "+f.Name))
}

// renameStep returns the next step for a renamed machine. It first suggests restoring the old name, unless another
// machine is known to use that name. confirm is the step that registers a new Node.
func (f *Facts) renameStep(confirm string) string {
	become := "to register as a new Node, provided that no other machine uses the name " + f.Name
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
		restore = "restore the kubelet's flag, which overrides the host name:  --hostname-override=" + former
	}
	return "to keep the old Node, check that no other machine uses its name, and then " + restore + "\nthen:  systemctl restart kubelet\n" + become
}

// NameTaken returns a finding if another machine's kubelet is running under this node's name, and otherwise nil.
func (f *Facts) NameTaken() *api.Finding {
	if !f.runsElsewhere(f.Server.Presence, !f.Stopped() && f.Best() != nil) {
		return nil
	}
	return new(api.NodeNameTaken.Finding(fmt.Sprintf("another machine runs as Node %q: its boot ID is %s, and this machine's is %s", f.Name, f.Server.Node.BootID, f.Boot.ID)))
}

// runsElsewhere reports whether another machine is running as the Node. The Node's status must show a different boot
// ID, and that machine must have reported after this machine booted. Without the second condition, the status could be
// from this machine before a reboot.
//
// oursMayRenew means that the local kubelet may be the one renewing the Lease. In that case only the time of the
// Node's status shows that the other machine is active.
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
