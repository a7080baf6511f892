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
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// KubeletFinalize returns the phase that repairs the kubelet's credential. It replaces kubeadm's phase of the same
// name.
func KubeletFinalize() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  kubelet.Phase,
		Short: "Give the kubelet a client certificate that works now and after its next restart",
		Phases: []kubeadm.Phase{
			{Name: "all", Short: "Run all kubelet-finalize phases", RunAllSiblings: true},
			{Name: "remove-expired-cert", Short: "Remove the unusable certificates from the kubelet's certificate directory", Run: onClient(removeExpiredCert)},
			{Name: "rebootstrap", Short: "Get a new certificate for a node that has no usable certificate", Run: onClient(rebootstrap)},
			{
				Name:    enableRotationPhase,
				Aliases: []string{"experimental-cert-rotation"},
				Short:   "With rotation on, point kubelet.conf at the certificate that the kubelet rotates",
				Run:     onClient(enableRotation),
			},
			{Name: "embed-client-cert", Short: "With rotation off, embed the certificate in kubelet.conf, and renew it when it is due for renewal", Run: onClient(embedClientCert)},
			{Name: "trust", Short: "On a worker, apply a change of the cluster's CA, and report which CAs the kubelet trusts", Run: onClient(followTrust)},
			{Name: ControlPlaneTrust, Short: "On a control-plane node, restore what kubeadm has overwritten since a change of the cluster's CA", Run: onAnyHost(keepTrust)},
		},
	}
}

// onClient adapts a function that fills in the change of the kubelet's client credential, for use as a sub-phase.
func onClient(phase func(*plan.Plan, *kubelet.Change) error) func(kubeadm.RunData) error {
	return onNode(func(p *plan.Plan) error { return phase(p, kubelet.ChangeIn(p)) })
}

// onNode adapts a phase that runs only on a node whose kubelet credential kubeadm-finalize manages. On any other host
// it is skipped.
func onNode(phase func(*plan.Plan) error) func(kubeadm.RunData) error {
	return onAnyHost(func(p *plan.Plan) error {
		if p.Facts.Node == nil {
			return nil
		}
		return phase(p)
	})
}

// onAnyHost adapts a phase that runs on every kind of host. It makes the run finish any publication that an earlier run
// left pending, and fail unless the node works afterward.
func onAnyHost(phase func(*plan.Plan) error) func(kubeadm.RunData) error {
	return onPlan(func(p *plan.Plan) error {
		// kubeadm would embed only the first CA in each kubeconfig, and would write certificates without the
		// cross-signed CA certificate. The check is here so that --skip-phases cannot remove it.
		if p.Policy.Occasion == plan.AfterUpgrade && p.Facts.ControlPlane.Rotating {
			return remedy.With(errors.New("a CA rotation is in progress, and an upgrade would undo part of it"), "finish the rotation first; to see its next step:  kubeadm-finalize ca status")
		}
		if !p.MustWork {
			p.MustWork = true
			ca.AddPending(p, ca.Connect)
			staticpod.PublishNames(p, nil)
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

// registerServices adds every service on the node to the plan, in whichever phase runs first. All are needed, because
// any service may read a file that a phase replaces, and every run performs the restarts that an earlier run left
// pending.
func registerServices(p *plan.Plan) {
	switch {
	case p.Facts.EtcdHost != nil:
		// An etcd host has no API server from which to acquire the Lease. It needs no Lease, because nothing is
		// restarted.
		p.Services = []plan.Service{staticpod.ExternalEtcd(p)}
	case p.Facts.Node != nil:
		// The kubelet comes first, because it starts the static pods.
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
