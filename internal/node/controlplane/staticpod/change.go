package staticpod

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Change keeps one leaf certificate of the control plane up to date, on disk and in the pod that reads it.
type Change struct {
	plan.Plain
	// Renewal is nil if that is not due, or if Err says why it cannot be done.
	Renewal []change.Edit
	Err     error

	plan *plan.Plan
	leaf controlplane.Certificate
}

// NewChange returns the change of a leaf, with no edit yet.
func NewChange(p *plan.Plan, leaf controlplane.Certificate) *Change {
	return &Change{plan: p, leaf: leaf}
}

// IsGated implements plan.Gated.
func (*Change) IsGated() {}

// Urgent implements plan.Change.
func (c *Change) Urgent() bool {
	return c.leaf.Cert() != nil && c.leaf.Life().Urgent(c.plan.Facts.ServerNow())
}

// Hold implements plan.Change. The pre-start hook has no time for a turn, so it renews only what would go on without one.
func (c *Change) Hold() string {
	if c.plan.Policy.Trigger == plan.KubeletStart && cannotWait(c.plan.Facts) == "" {
		return "the control plane's certificates can wait for a run that takes a turn"
	}
	return ""
}

// Edits implements plan.Change.
func (c *Change) Edits(issue.Result) ([]change.Edit, error) {
	return c.Renewal, c.Err
}

// Record implements plan.Change. Nothing is stored, but a person must hear of this.
func (c *Change) Record(_ context.Context, _ *ledger.Writer, _ issue.Result, edits []change.Edit) error {
	if c.leaf.Path == controlplane.AdminKubeconfig && len(edits) > 0 {
		c.plan.Say(fmt.Sprintf("Copies of the previous admin.conf, here and on other machines, are stale: their certificate is valid until %s", pki.Moment(c.leaf.NotAfter())))
	}
	if c.leaf.Name == constants.APIServerEtcdClientCertAndKeyBaseName && c.plan.Facts.EtcdHost != nil && len(edits) > 0 {
		c.plan.Say(fmt.Sprintf("If the API servers use a copy of %s, copy it and its key to the control-plane nodes again: the previous one is valid until %s",
			c.leaf.Path, pki.Moment(c.leaf.NotAfter())))
	}
	return nil
}

// Affects implements plan.Change.
func (c *Change) Affects() []plan.Service {
	return slices.DeleteFunc(slices.Clone(c.plan.Services), func(service plan.Service) bool { return !service.Reads(c.leaf.File) })
}
