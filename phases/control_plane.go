package phases

import (
	"errors"
	"fmt"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// ControlPlane returns the phase that renews the unusable or due certificates of a control plane,
// and restarts the static pods that hold old ones. It does nothing on a worker. A control plane can
// take minutes to come back, so give the run a context with a deadline of five.
func ControlPlane() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  staticpod.Phase,
		Short: "Renew the control plane's unusable or due certificates, and restart the static pods that hold old ones",
		Run:   typed(renewControlPlane),
	}
}

func renewControlPlane(p *plan.Plan) error {
	facts := p.Facts
	if !facts.Node.ControlPlane {
		if !p.Policy.Unattended() {
			p.Note(staticpod.Phase, "This is no control-plane node, so there is nothing to renew")
		}
		return nil
	}
	var refused []*staticpod.Change
	renews := false
	for _, leaf := range facts.ControlPlane.Leaves {
		c := staticpod.NewChange(p, leaf)
		p.Changes = append(p.Changes, c)
		if !facts.NeedsRenewal(leaf) {
			continue
		}
		edits, err := leaf.Renew(p.Surveyor.Root, facts.ServerNow())
		switch {
		case err == nil:
			c.Renewal, renews = edits, true
			continue
		case errors.Is(err, ondisk.ErrNotOurs) && !p.Policy.Unattended():
			return err
		case errors.Is(err, ondisk.ErrNotOurs): // nobody is there to see to it, and the rest must not expire over it
			c.Err = err
		case leaf.Expired(facts.ServerNow()):
			c.Err = remedy.With(fmt.Errorf("%s has expired, and %w", leaf.Path, err), "have the CA that signed it renew it, then run this again")
			refused = append(refused, c)
		case facts.Broken(leaf):
			c.Err = remedy.With(fmt.Errorf("%s cannot work, and %w", leaf.Path, err), diagnosis.WriteAnew(leaf))
			refused = append(refused, c)
		}
		p.Note(staticpod.Phase, fmt.Sprintf("Not renewing %s: %v", leaf.Name, err))
	}
	// A certificate from an external CA fails only a run that can renew no other. It remains as a finding.
	if !renews {
		return nil
	}
	for _, c := range refused {
		c.Err = nil
	}
	if err := facts.ControlPlane.PeriodErr; err != nil {
		p.Note(staticpod.Phase, fmt.Sprintf("Each certificate will last as long as its predecessor, because the cluster's kubeadm-config cannot be read: %v", err))
	}
	return nil
}
