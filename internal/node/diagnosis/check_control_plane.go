package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
)

// An upgrade renews the control plane, so there is no call to warn as early as it is due.
const controlPlaneWarning = 30 * 24 * time.Hour

// ControlPlane is what a node that runs the API server has besides its kubelet.
type ControlPlane struct {
	controlplane.Inventory
	SignsNothing bool
}

// ExpiredLeaves names the control plane's certificates that have ended.
func (f *Facts) ExpiredLeaves() []string {
	return f.leaves(func(leaf controlplane.Certificate) bool { return leaf.Expired(f.ServerNow()) })
}

func (f *Facts) leaves(match func(controlplane.Certificate) bool) []string {
	var names []string
	for _, leaf := range f.ControlPlane.Leaves {
		if match(leaf) {
			names = append(names, leaf.Name)
		}
	}
	return names
}

func (f *Facts) checkControlPlane(list *findings) {
	now := f.ServerNow()
	if expired := f.ExpiredLeaves(); expired != nil {
		list.add(api.ControlPlaneExpired, "these certificates of the control plane have expired: "+strings.Join(expired, ", "))
	}
	if expiring := f.leaves(func(leaf controlplane.Certificate) bool {
		return leaf.Due(now, 0) && !leaf.Expired(now) && leaf.Expired(now.Add(controlPlaneWarning))
	}); expiring != nil {
		list.add(api.ControlPlaneExpiring, "these certificates of the control plane end within 30 days: "+strings.Join(expiring, ", "))
	}

	// A worker cannot see the controller manager's flags, only their effect.
	stuck := slices.IndexFunc(f.Server.Unsigned, func(csr kube.CSR) bool { return csr.State == kube.CSRApproved })
	switch {
	case f.ControlPlane.SignsNothing:
		list.add(api.NoSigner, "the cluster has an external CA, so the kubelet's built-in rotation has no signer")
	case stuck >= 0:
		list.add(api.NoSigner, fmt.Sprintf("built-in rotation has no signer: CSR %s is approved, and nothing has signed it", f.Server.Unsigned[stuck].Name))
	}
}
