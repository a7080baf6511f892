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
	// Renewal is nil if the certificate is not due for renewal, or if Err says why it cannot be renewed.
	Renewal []change.Edit
	Err     error

	plan *plan.Plan
	leaf controlplane.Certificate
}

// NewChange returns a Change for a certificate, with no edits yet.
func NewChange(p *plan.Plan, leaf controlplane.Certificate) *Change {
	return &Change{plan: p, leaf: leaf}
}

// IsGated implements plan.Gated.
func (*Change) IsGated() {}

// Urgent implements plan.Change.
func (c *Change) Urgent() bool {
	return c.leaf.Cert() != nil && c.leaf.Life().Urgent(c.plan.Facts.ServerNow())
}

// Hold implements plan.Change. The pre-start hook has no time to wait for its turn, so it renews certificates only when
// they cannot wait.
func (c *Change) Hold() string {
	if c.plan.Policy.Trigger == plan.KubeletStart && cannotWait(c.plan.Facts) == "" {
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
	if c.leaf.Path == controlplane.AdminKubeconfig && len(edits) > 0 {
		c.plan.Say(fmt.Sprintf("Copies of the previous admin.conf, here and on other machines, are now out of date: their certificate expires on %s", pki.Moment(c.leaf.NotAfter())))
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
