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
	// Renewal is nil if the file needs no edit, or if Err says why it cannot be edited.
	Renewal []change.Edit
	Err     error
	// Hurry is the reason why the renewal cannot wait for the control plane to be healthy, besides its expiry, or "".
	Hurry string

	plan *plan.Plan
	leaf controlplane.Certificate
}

// ChangeIn returns the plan's Change for a certificate, and adds one without edits if the plan has none yet.
func ChangeIn(p *plan.Plan, leaf controlplane.Certificate) *Change {
	for _, planned := range p.Changes {
		if c, ok := planned.(*Change); ok && c.leaf.Name == leaf.Name {
			return c
		}
	}
	c := &Change{plan: p, leaf: leaf}
	p.Changes = append(p.Changes, c)
	return c
}

// IsGated implements plan.Gated.
func (*Change) IsGated() {}

// Urgent implements plan.Change.
func (c *Change) Urgent() bool {
	now := c.plan.Facts.ServerNow()
	return c.leaf.Cert() != nil && c.leaf.Life().Urgent(now) || c.leaf.MissingEndorsement(now) != nil
}

// Hold implements plan.Change. The pre-start hook has no time to wait for its turn, so it renews certificates only when
// they cannot wait.
func (c *Change) Hold() string {
	if c.plan.Policy.Trigger == plan.KubeletStart && cannotWait(c.plan) == "" {
		return "the control plane's certificates are not urgent; the timer renews them later, one node at a time"
	}
	return ""
}

// Edits implements plan.Change.
func (c *Change) Edits(issue.Result) ([]change.Edit, error) {
	return c.Renewal, c.Err
}

// Record implements plan.Change. It stores nothing, but tells the administrator about copies that must be replaced.
func (c *Change) Record(_ context.Context, _ *ledger.Writer, _ issue.Result, edits []change.Edit) error {
	if c.leaf.Cert() == nil {
		return nil
	}
	if c.leaf.Path == controlplane.AdminKubeconfig && len(edits) > 0 {
		c.plan.Say(fmt.Sprintf("Other copies of the previous admin.conf, here and on other machines, are now out of date: their certificate expires on %s", pki.Moment(c.leaf.NotAfter())))
	}
	if c.leaf.Name == constants.APIServerEtcdClientCertAndKeyBaseName && c.plan.Facts.EtcdHost != nil && len(edits) > 0 {
		c.plan.Say(fmt.Sprintf("%s was renewed. If you copied it to the control-plane nodes, copy the new certificate and its key to each of them before %s, when the previous certificate expires",
			c.leaf.Path, pki.Moment(c.leaf.NotAfter())))
	}
	return nil
}

// Affects implements plan.Change.
func (c *Change) Affects() []plan.Service {
	return slices.DeleteFunc(slices.Clone(c.plan.Services), func(service plan.Service) bool { return !service.Reads(c.leaf.File) })
}
