package kubelet

import (
	"context"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

// TrustEdits returns the edits to the kubelet's files that belong to a change of the control plane's CA. They embed
// cas in the kubeconfig, and install fresh as the client certificate. Either may be nil.
func TrustEdits(p *plan.Plan, cas pki.Bundle, fresh *pki.Pair) ([]change.Edit, error) {
	list := editList{facts: p.Facts, kubeconfig: p.Facts.Node.Kubeconfig.Reconnected("", pki.EncodeChain(cas)), reconnects: cas != nil}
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

// keyRecord is the change in which a worker records the CA keys that its cluster has abandoned, and those that it adopts.
// No service reads that file.
type keyRecord struct {
	plan.Plain
	plan *plan.Plan
}

// RecordCAKeys adds a keyRecord to the plan if there are new keys to record.
func RecordCAKeys(p *plan.Plan) {
	c := keyRecord{plan: p}
	trust := p.Facts.Trust
	if trust.NewlyAbandoned == nil && trust.NewlyAdopted == nil || slices.Contains(p.Changes, plan.Change(c)) {
		return
	}
	p.Changes = append(p.Changes, c)
	if trust.NewlyAbandoned != nil {
		p.Notes = append(p.Notes, plan.Note{Phase: Phase, About: c, Text: "Recording that the cluster has abandoned a CA key, so that this node never trusts that key again"})
	}
}

// Edits implements plan.Change. The edit has no backup, so that a rollback does not make the node forget.
func (c keyRecord) Edits(issue.Result) ([]change.Edit, error) {
	trust := c.plan.Facts.Trust
	after, err := trust.Recorded.With(trust.NewlyAbandoned, trust.NewlyAdopted)
	if err != nil {
		return nil, err
	}
	edits := []change.Edit{{Path: trust.Recorded.File.Path, Before: trust.Recorded.File.Entry, After: after, NoBackup: true}}
	// The edits of all changes are applied together. Fail here, so that a problem with this file does not block the
	// kubelet's edits.
	if _, err := change.Preview(c.plan.Surveyor.Root, edits); err != nil {
		return nil, err
	}
	return edits, nil
}

// ReportTrust adds a publication that records on a worker's Node which CAs its kubelet trusts. It applies only if
// cluster-info lists CAs or a report is pending, and writes only if the report has changed.
func ReportTrust(p *plan.Plan) {
	const name = "trust"
	pending := p.Pending(name) != ""
	if p.Facts.Trust.Announced == nil && (!pending || !p.Facts.Works()) {
		return
	}
	p.Publish(plan.Publication{
		Name: name, Subject: "CAs that this node trusts", OnlyAfterChange: p.Facts.TrustReport() == nil && !pending,
		Publish: func(ctx context.Context) ([]change.Edit, error) {
			facts, err := p.Surveyor.Take(ctx)
			// A restarted kubelet needs a few seconds to replace the tokens. If it needs longer, the next run reports them.
			waiting, cancel := poll.Within(ctx, 20*time.Second, 0.5)
			defer cancel()
			if err == nil && facts.ReplacesTokens(facts.TokenChange(), facts.Trust.OldTokens) && p.Surveyor.AwaitTokens(waiting, facts) == nil {
				facts, err = p.Surveyor.Take(ctx)
			}
			if err != nil || facts.TrustReport() == nil {
				return nil, err
			}
			return kube.Ask(facts.Node.Endpoint, kube.Identity{Pair: facts.InUse().Pair}, p.Surveyor.Now, func(client *kube.Client) ([]change.Edit, error) {
				return nil, kube.ReportTrust(ctx, client.API(), facts.Name, facts.TrustReport())
			})
		},
	})
}
