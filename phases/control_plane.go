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

// ControlPlane returns the phase that renews the control-plane certificates that are unusable or due for renewal, and
// restarts the static pods that use the old ones. On an external etcd host it renews etcd's certificates. It does
// nothing on a worker. A control plane can take minutes to restart, so give the run a deadline of five minutes.
func ControlPlane() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  staticpod.Phase,
		Short: "Renew control-plane certificates that are unusable or due for renewal, and restart the static pods that use the old ones",
		Run:   onAnyHost(renewControlPlane),
	}
}

// renewControlPlane adds a change for every control-plane certificate, and fills in the renewal of each that needs one.
// A certificate that cannot be renewed usually gets its error on its own change, so that the others are still renewed.
func renewControlPlane(p *plan.Plan) error {
	facts := p.Facts
	if !facts.HasControlPlane() {
		if !p.Policy.Unattended() && facts.Node != nil {
			p.Note(staticpod.Phase, "This is not a control-plane node, so there are no control-plane certificates to renew")
		}
		return nil
	}
	p.MustRepair = append(p.MustRepair, api.ControlPlaneExpired.Code, api.ControlPlaneUnusable.Code, api.ControlPlaneOutdated.Code,
		api.CACopyStale.Code, api.CAExpired.Code, api.CANotYetValid.Code)
	renews := false
	for _, leaf := range facts.ControlPlane.Leaves {
		c := staticpod.ChangeIn(p, leaf)
		if !facts.NeedsRenewal(leaf) {
			continue
		}
		// The CA file has a different key than when the pods started. A manual run may sign with that CA if the pods
		// have reloaded it. No run may sign with a CA that the pods do not trust.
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
		case errors.Is(err, ondisk.ErrNotOurs): // no operator is present, and the other certificates must still be renewed
			c.Err = err
		case leaf.CAKeyMissing && leaf.Expired(facts.ServerNow()):
			c.Err = remedy.With(fmt.Errorf("%s has expired, and %w", leaf.Path, err), facts.RenewalStep(leaf))
		// No upgrade renews an etcd host's certificates, so on such a host the run fails as soon as "status" warns.
		case leaf.CAKeyMissing && leaf.Cert() != nil && (facts.Broken(leaf) || facts.EtcdHost != nil && facts.Expiring(leaf)):
			c.Err = remedy.With(fmt.Errorf("%s must be renewed, and %w", leaf.Path, err), facts.RenewalStep(leaf))
		case leaf.Expired(facts.ServerNow()):
			c.Err = remedy.With(fmt.Errorf("%s has expired, and %w", leaf.Path, err), "have the certificate renewed by the CA that signed it, then run this again")
		case facts.Broken(leaf):
			c.Err = remedy.With(fmt.Errorf("%s cannot work, and %w", leaf.Path, err), diagnosis.RecreateStep(leaf))
		}
		p.Note(staticpod.Phase, fmt.Sprintf("Not renewing %s: %v", leaf.Name, err))
	}
	if err := facts.ControlPlane.PeriodErr; err != nil && renews {
		p.Note(staticpod.Phase, fmt.Sprintf("Each new certificate gets the same lifetime as the old one, because the cluster's kubeadm-config cannot be read: %v", err))
	}
	return nil
}
