// Package phases holds the phases of kubeadm-finalize, for workflow.Run.
//
// A phase only edits a plan. The workflow checks, commits and proves that plan afterwards, so any
// selection of phases is as safe as all of them.
package phases

import (
	"errors"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
)

// KubeletFinalize returns the phase that repairs the kubelet's credential. It stands in for
// kubeadm's phase of that name.
func KubeletFinalize() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  kubelet.Phase,
		Short: "Give the kubelet a client certificate that works now and after its next restart",
		Phases: []kubeadm.Phase{
			{Name: "all", Short: "Run all kubelet-finalize phases", RunAllSiblings: true},
			{Name: "remove-expired-cert", Short: "Retire a certificate in the kubelet's store that cannot work", Run: onClient(removeExpiredCert)},
			{Name: "rebootstrap", Short: "Get a new certificate for a node that has no usable one", Run: onClient(rebootstrap)},
			{
				Name:    enableRotationPhase,
				Aliases: []string{"experimental-cert-rotation"},
				Short:   "With rotation on, point kubelet.conf at the certificate that the kubelet rotates",
				Run:     onClient(enableRotation),
			},
			{Name: "embed-client-cert", Short: "With rotation off, renew the certificate when it is due and embed it", Run: onClient(embedClientCert)},
		},
	}
}

// onClient makes a sub-phase of a function that fills in the change of the kubelet's client credential.
func onClient(phase func(*plan.Plan, *kubelet.Change) error) func(kubeadm.RunData) error {
	return typed(func(p *plan.Plan) error { return phase(p, kubelet.ChangeIn(p)) })
}

// typed makes a phase of a function that is only for a node whose kubelet has a credential of ours.
func typed(phase func(*plan.Plan) error) func(kubeadm.RunData) error {
	return onAnyHost(func(p *plan.Plan) error {
		if p.Facts.Node == nil {
			return nil
		}
		return phase(p)
	})
}

// onAnyHost is the one place where kubeadm's untyped run data becomes a plan.
func onAnyHost(phase func(*plan.Plan) error) func(kubeadm.RunData) error {
	return func(data kubeadm.RunData) error {
		p, ok := data.(*plan.Plan)
		if !ok {
			return errors.New("the phases of kubeadm-finalize run only through its workflow package")
		}
		p.MustWork = true
		return phase(p)
	}
}
