package phases

import (
	"fmt"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// KubeletServing returns the phase that replaces the kubelet's serving certificate. Under serverTLSBootstrap it
// requests a certificate from the cluster, and waits for the approval. Otherwise it removes a self-signed certificate
// and its key, so that the kubelet creates new ones. Run it only on request, because a client may be configured to
// trust that exact certificate.
func KubeletServing() kubeadm.Phase {
	return kubeadm.Phase{Name: ondisk.ServingName, Run: onNode(func(p *plan.Plan) error {
		if p.Facts.Node.Serving.Source == ondisk.Requested {
			kubelet.RenewServing(p)
		} else {
			p.Changes = append(p.Changes, &servingChange{plan: p})
		}
		return nil
	})}
}

type servingChange struct {
	plan.Plain
	plan *plan.Plan
}

// Edits removes the certificate and the key. The kubelet exits if only one of them exists, so if a run is killed
// between the two removals, "status" reports that and suggests this command again.
func (c *servingChange) Edits(issue.Result) (edits []change.Edit, err error) {
	serving := c.plan.Facts.Node.Serving
	if serving.Source != ondisk.SelfSigned || serving.Cert() != nil && !pki.MadeByKubelet(serving.Cert()) {
		return nil, remedy.With(fmt.Errorf("%s is not self-signed, so the kubelet cannot create a replacement", serving.Path),
			"have the certificate renewed by its issuer")
	}
	for _, path := range []string{serving.Path, serving.KeyPath} {
		before, err := c.plan.Surveyor.Root.Entry(path)
		if err != nil {
			return nil, err
		}
		if before.Kind != hostfs.Absent {
			edits = append(edits, change.Edit{Path: path, Before: before, After: hostfs.Entry{Kind: hostfs.Absent}})
		}
	}
	return edits, nil
}
