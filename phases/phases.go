// Package phases holds the phases of kubeadm-finalize, for workflow.Run.
//
// A phase only edits a plan. The workflow checks, commits and proves that plan afterwards, so any
// selection of phases is as safe as all of them.
package phases

import (
	"errors"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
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
			{Name: "trust", Short: "On a worker, follow the cluster's change of its CA, and report which CAs the kubelet trusts", Run: onClient(followTrust)},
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

// onAnyHost makes a phase that also finishes what earlier runs have left unpublished, and that needs the node to work afterwards.
func onAnyHost(phase func(*plan.Plan) error) func(kubeadm.RunData) error {
	return onPlan(func(p *plan.Plan) error {
		if !p.MustWork {
			p.MustWork = true
			ca.AddPending(p, ca.Connect)
		}
		return phase(p)
	})
}

// onPlan is the one place where kubeadm's untyped run data becomes a plan.
func onPlan(phase func(*plan.Plan) error) func(kubeadm.RunData) error {
	return func(data kubeadm.RunData) error {
		p, ok := data.(*plan.Plan)
		if !ok {
			return errors.New("the phases of kubeadm-finalize run only through its workflow package")
		}
		if p.Services == nil {
			registerServices(p)
		}
		return phase(p)
	}
}

// registerServices adds all that run on the node, whichever phase comes first. Any of them may read a file
// that a phase replaces, and any run performs the restarts that an earlier one has left pending.
func registerServices(p *plan.Plan) {
	switch {
	case p.Facts.EtcdHost != nil:
		// There is no API server to take a turn at. None is needed, because nothing is restarted.
		p.Services = []plan.Service{staticpod.ExternalEtcd(p)}
	case p.Facts.Node != nil:
		// The kubelet comes first, because it is what starts the others.
		kubeletService := kubelet.NewService(p)
		p.Services, p.Gate = append([]plan.Service{kubeletService}, staticpod.Services(p, kubeletService)...), staticpod.NewTurnGate(p)
	}
}

// Services returns a phase that changes nothing. It lets a rollback restart the services that read the restored files.
func Services() kubeadm.Phase {
	return kubeadm.Phase{Name: "services", Run: onPlan(func(p *plan.Plan) error {
		kubelet.ReportTrust(p)
		return nil
	})}
}
