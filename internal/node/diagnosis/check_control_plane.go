package diagnosis

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// An upgrade renews the control plane, so there is no call to warn as early as it is due.
const controlPlaneWarning = 30 * 24 * time.Hour

// ControlPlane is what a node that runs the API server has besides its kubelet.
type ControlPlane struct {
	controlplane.Inventory
	SignsNothing bool
	// Outdated lists the components that run with an older certificate than the one on disk. ProcessErr is why that is not known.
	Outdated   []controlplane.Component
	ProcessErr error
}

// ExpiredLeaves names the control plane's certificates that have ended.
func (f *Facts) ExpiredLeaves() []string {
	return f.leaves(func(leaf controlplane.Certificate) bool { return leaf.Expired(f.ServerNow()) })
}

// BrokenLeaves names the control plane's certificates that cannot work, the expired ones among them.
func (f *Facts) BrokenLeaves() []string { return f.leaves(f.Broken) }

// Broken reports whether a leaf of the control plane cannot work.
func (f *Facts) Broken(leaf controlplane.Certificate) bool { return f.judgeLeaf(leaf) != pki.NoFlaw }

func (f *Facts) judgeLeaf(leaf controlplane.Certificate) pki.Flaw {
	flaw := leaf.Judge(f.ServerNow())
	// The API server may serve with a certificate from another CA, if that is the one that its clients trust.
	if flaw == pki.WrongIssuer && leaf.Name == constants.APIServerCertAndKeyBaseName && pki.IssuerOf(leaf.Chain, f.Node.Roots) != nil {
		return pki.NoFlaw
	}
	return flaw
}

// HasStaleCA reports whether a kubeconfig of the control plane embeds a CA of which ca.crt has a later copy.
func (f *Facts) HasStaleCA(leaf controlplane.Certificate) bool {
	_, stale := pki.Refresh(leaf.CACopy, f.ControlPlane.ClusterCA().Chain)
	return stale
}

// WriteAnew is the next step for a leaf that cannot be renewed, because its names or its key are lost.
func WriteAnew(leaf controlplane.Certificate) string {
	if name, isKubeconfig := strings.CutSuffix(leaf.Name, ".conf"); isKubeconfig {
		return "move that file away, then:  kubeadm init phase kubeconfig " + name + " --config FILE"
	}
	return "move that file and its key away, then:  kubeadm init phase certs " + leaf.Name + " --config FILE"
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
	var expired, expiring []string
	for _, leaf := range f.ControlPlane.Leaves {
		switch flaw := f.judgeLeaf(leaf); {
		case flaw == pki.Expired:
			expired = append(expired, fmt.Sprintf("%s (%s)", leaf.Name, Moment(leaf.Cert().NotAfter)))
		case flaw == pki.Unreadable || flaw == pki.BadKey && !errors.Is(leaf.KeyErr, pki.ErrKeyMismatch):
			list.advise(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw), WriteAnew(leaf))
		case flaw != pki.NoFlaw:
			list.add(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw))
		case leaf.Due(now, 0) && leaf.Expired(now.Add(controlPlaneWarning)):
			expiring = append(expiring, fmt.Sprintf("%s (%s)", leaf.Name, Moment(leaf.Cert().NotAfter)))
		}
		if f.HasStaleCA(leaf) {
			list.put(f.staleCopy(leaf.Path, leaf.CACopy, f.ControlPlane.ClusterCA().Path, api.ControlPlaneUnusable.Remedy))
		}
	}
	if expired != nil {
		list.add(api.ControlPlaneExpired, "these certificates of the control plane have expired: "+strings.Join(expired, ", "))
	}
	if expiring != nil {
		list.add(api.ControlPlaneExpiring, "these certificates of the control plane expire within 30 days: "+strings.Join(expiring, ", "))
	}
	for _, component := range f.ControlPlane.Outdated {
		list.add(api.ControlPlaneOutdated, fmt.Sprintf("%s has run since before %s was written, and still holds the old certificate", component.Name, component.Kubeconfig))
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
