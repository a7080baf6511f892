package phases

import (
	"errors"
	"fmt"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// ControlPlane returns the phase that renews the unusable or due certificates of a control plane,
// and restarts the static pods that hold old ones. On an external etcd host it renews etcd's.
// It does nothing on a worker. A control plane can take minutes to come back,
// so give the run a context with a deadline of five.
func ControlPlane() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  staticpod.Phase,
		Short: "Renew the control plane's unusable or due certificates, and restart the static pods that hold old ones",
		Run:   onAnyHost(renewControlPlane),
	}
}

func renewControlPlane(p *plan.Plan) error {
	facts := p.Facts
	if !facts.HasControlPlane() {
		if !p.Policy.Unattended() && facts.Node != nil {
			p.Note(staticpod.Phase, "This is no control-plane node, so there is nothing to renew")
		}
		return nil
	}
	p.MustRepair = append(p.MustRepair, api.ControlPlaneExpired.Code, api.ControlPlaneUnusable.Code, api.ControlPlaneOutdated.Code,
		api.CACopyStale.Code, api.CAExpired.Code, api.CANotYetValid.Code)
	renews := false
	for _, leaf := range facts.ControlPlane.Leaves {
		c := staticpod.NewChange(p, leaf)
		p.Changes = append(p.Changes, c)
		if !facts.NeedsRenewal(leaf) {
			continue
		}
		// A person may mean to sign with a CA that the pods have reloaded. Nobody may with one that they do not trust.
		if staged := facts.StagedCA(leaf); staged != nil && (staged.NotLoaded || p.Policy.Unattended()) {
			c.Err = diagnosis.StagedCAFinding(staged).Err()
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
		case leaf.CAKeyMissing && leaf.Expired(facts.ServerNow()):
			c.Err = remedy.With(fmt.Errorf("%s has expired, and %w", leaf.Path, err), facts.RenewalStep(leaf))
		// No upgrade renews an etcd host's certificates, so there a run fails as soon as "status" warns.
		case leaf.CAKeyMissing && leaf.Cert() != nil && (facts.Broken(leaf) || facts.EtcdHost != nil && facts.Expiring(leaf)):
			c.Err = remedy.With(fmt.Errorf("%s must be renewed, and %w", leaf.Path, err), facts.RenewalStep(leaf))
		case leaf.Expired(facts.ServerNow()):
			c.Err = remedy.With(fmt.Errorf("%s has expired, and %w", leaf.Path, err), "have the CA that signed it renew it, then run this again")
		case facts.Broken(leaf):
			c.Err = remedy.With(fmt.Errorf("%s cannot work, and %w", leaf.Path, err), diagnosis.RecreateStep(leaf))
		}
		p.Note(staticpod.Phase, fmt.Sprintf("Not renewing %s: %v", leaf.Name, err))
	}
	if err := facts.ControlPlane.PeriodErr; err != nil && renews {
		p.Note(staticpod.Phase, fmt.Sprintf("Each certificate will last as long as its predecessor, because the cluster's kubeadm-config cannot be read: %v", err))
	}
	return nil
}
