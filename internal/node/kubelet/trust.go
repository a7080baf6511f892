package kubelet

import (
	"context"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// TrustEdits is for a change of a control plane's CA, which has to make the kubelet's edits together
// with its own. The kubeconfig embeds cas, and the kubelet gets fresh. Either may be nil.
func TrustEdits(p *plan.Plan, cas pki.Bundle, fresh *pki.Pair) ([]change.Edit, error) {
	list := editList{facts: p.Facts, reconnects: cas != nil}
	p.Facts.Node.Kubeconfig.Reconnect("", pki.EncodeChain(cas))
	var form ondisk.Form
	switch {
	case fresh == nil && cas == nil:
		return nil, nil
	case fresh != nil && p.Facts.Kubelet.Rotation:
		form = ondisk.Pointer
		if err := list.fillStore(p.Surveyor.Root, &ondisk.Credential{Pair: fresh}); err != nil {
			return nil, err
		}
	case fresh != nil:
		form = ondisk.Embedded
	}
	err := list.rewriteKubeconfig(form, fresh)
	return list.edits, err
}

// ReportTrust notes on a worker's Node which CAs its kubelet holds, if the cluster has asked and that has changed.
func ReportTrust(ctx context.Context, surveyor survey.Surveyor, facts *diagnosis.Facts) error {
	report := facts.TrustReport()
	if report == nil {
		return nil
	}
	client, err := kube.New(facts.Node.Endpoint, kube.Identity{Pair: facts.InUse().Pair}, surveyor.Now)
	if err != nil {
		return err
	}
	defer client.Close()
	return kube.ReportTrust(ctx, client.API(), facts.Name, report)
}
