// Package staticpod restarts static pods and proves that they work. It covers the control plane's pods, and any other
// static pod that reads a replaced file.
package staticpod

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Phase is the name of the phase that renews the control plane's certificates, and the label of its progress lines.
const Phase = "control-plane"

// Service is one static pod. It is valid for one plan.
type Service struct {
	component controlplane.Component
	plan      *plan.Plan
	kubelet   *kubelet.Service
	// addOn is set for a container of a pod that kubeadm did not create, unless its manifest has been removed.
	addOn *controlplane.Pod

	readOnce []string // filled in by the first call of restartsFor
	// before is the pod's state when this run first restarted it, or nil.
	before *beforeRestart
	proven bool
}

// Services returns the static pods that the given kubelet runs, with kubeadm's first.
func Services(p *plan.Plan, kubeletService *kubelet.Service) (services []plan.Service) {
	add := func(component controlplane.Component, addOn *controlplane.Pod) {
		if !slices.ContainsFunc(services, func(known plan.Service) bool { return known.Name() == component.Name }) {
			services = append(services, &Service{component: component, plan: p, kubelet: kubeletService, addOn: addOn})
		}
	}
	if p.Facts.Node.ControlPlane {
		for _, component := range controlplane.Components {
			add(component, nil)
		}
	}
	addOns, err := controlplane.ReadAddOns(p.Surveyor.Root, p.Facts.Kubelet.StaticPodPath)
	if err != nil {
		p.Note(Phase, "WARNING: cannot check whether every static pod has the current certificates: "+api.Clip(err.Error()))
	}
	for _, pod := range addOns {
		add(pod.Component, &pod)
	}
	// Include pods that have been removed, so that their pending restarts are cleared.
	for name := range p.Facts.Ledger.PendingForPods {
		if removed := (controlplane.Component{Name: name}); removed.IsAddOn() {
			add(removed, nil)
		}
	}
	return services
}

// ExternalEtcd returns the only service of an external etcd host. etcd reloads its certificates, so it is never
// restarted there.
func ExternalEtcd(p *plan.Plan) plan.Service { return &Service{component: controlplane.Etcd, plan: p} }

// Name implements plan.Service.
func (s *Service) Name() string { return s.component.Name }

func (s *Service) String() string {
	if pod, _, isAddOn := strings.Cut(s.Name(), "/"); isAddOn {
		return "the static pod " + api.Clip(pod)
	}
	return s.Name()
}

// IsGated implements plan.Gated.
func (*Service) IsGated() {}

// Reads implements plan.Service.
func (s *Service) Reads(path string) bool { return s.isOwnLeaf(path) || s.restartsFor(path) }

// isOwnLeaf reports whether path is a certificate or key that kubeadm creates for this component. Some components
// reload these files.
func (s *Service) isOwnLeaf(path string) bool {
	return slices.ContainsFunc(s.plan.Facts.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool {
		return s.component.Reads(leaf) && (path == leaf.File || path == strings.TrimSuffix(leaf.File, ".crt")+".key")
	})
}

// restartsFor reports whether path is the pod's manifest, or another file that it reads only when it starts.
func (s *Service) restartsFor(path string) bool {
	if s.readOnce == nil {
		root := s.plan.Surveyor.Root
		pod, err := s.readPod()
		manifest, _ := root.Resolve(pod.Manifest)
		s.readOnce = append(pod.ReadOnce(root), manifest)
		if err != nil && !errors.Is(err, errNoManifest) { // assume that the pod reads every CA; Action reports the error
			for _, ca := range s.plan.Facts.ControlPlane.CAs {
				file, _ := root.Resolve(ca.Path)
				s.readOnce = append(s.readOnce, file)
			}
		}
	}
	return path != "" && slices.Contains(s.readOnce, path) && !s.isOwnLeaf(path)
}

// onlyReorders reports whether an edit only changes the order of the CAs in a bundle, as when another CA becomes the
// signer.
func onlyReorders(edit change.Edit) bool {
	before, _ := certutil.ParseCertsPEM(edit.Before.Data) // empty for a manifest
	after, _ := certutil.ParseCertsPEM(edit.After.Data)
	isNew := func(ca *x509.Certificate) bool { return !slices.ContainsFunc(before, ca.Equal) }
	return len(before) > 1 && len(before) == len(after) && !slices.ContainsFunc(after, isNew)
}

// Action implements plan.Service. It decides what the pod needs after the edits: nothing, a proof, or a restart.
//
// scope says what counts besides the edits: work that an earlier run left pending, and files that another tool has
// changed. If the pod needs a restart that is not safe now, Action returns plan.Restart together with the reason.
func (s *Service) Action(ctx context.Context, edits []change.Edit, scope plan.Scope) (plan.Action, error) {
	facts := s.plan.Facts
	edited := slices.ContainsFunc(edits, func(edit change.Edit) bool { return s.Reads(edit.Path) })
	mustRestart := slices.ContainsFunc(edits, func(edit change.Edit) bool { return s.restartsFor(edit.Path) && !onlyReorders(edit) })
	pending := scope >= plan.PendingWork && !facts.Ledger.PendingFor(s.Name()).IsZero()
	if !edited && !pending && scope < plan.Files || !facts.HasKubelet() {
		return plan.Nothing, nil
	}
	seen, err := s.look(ctx)
	switch {
	case errors.Is(err, errNoManifest) && pending:
		return plan.Proof, nil // the pod was removed, so the proof only clears the pending work
	case errors.Is(err, errNoManifest):
		return plan.Nothing, nil
	case err == nil && s.component.IsAddOn() && seen.process == nil && !pending:
		return plan.Nothing, nil // it reads the new files when it starts, and we are not the reason that it is down
	case errors.Is(err, machine.ErrOutOfReach) && (s.component.IsAddOn() || !edited && scope < plan.Files):
		return plan.Nothing, nil // the process is not visible, as in the agent's pod; a run on the node itself does the pending work
	// The pod cannot be examined, so it cannot be restarted safely. etcd needs no restart for a renewed certificate.
	case err != nil && (s.Name() != constants.Etcd || mustRestart):
		return plan.Restart, fmt.Errorf("%s %w, because %w", s, plan.ErrUnsafe, err)
	// In the pre-start hook, the kubelet is about to start the pod with the new files.
	case edited && seen.process == nil && s.plan.Policy.Trigger == plan.KubeletStart:
		return plan.NextStart, nil
	// The pod will not reload the edited files, or a restart ends an outage sooner than a reload would.
	case mustRestart, edited && (!seen.Reloads() || s.repairsBroken(edits)) && s.Name() != constants.Etcd:
		return plan.Restart, cmp.Or(s.obstacle(facts), s.staged(seen))
	// The process has not loaded an earlier change, or the API server's in-memory loopback certificate is due for
	// renewal.
	case seen.outdated || seen.loopbackDue && scope == plan.Files:
		return plan.Restart, cmp.Or(s.obstacle(facts), s.staged(seen))
	// No restart is needed, but the pod must be seen to work with the new files.
	case edited || pending || scope == plan.Files && facts.TurnForgotten():
		return plan.Proof, nil
	}
	return plan.Nothing, nil
}

// repairsBroken reports whether the edits replace a broken certificate without which the API server cannot serve any
// request. A restart then loses no requests, and avoids the wait until the API server retries etcd.
func (s *Service) repairsBroken(edits []change.Edit) bool {
	facts := s.plan.Facts
	return slices.ContainsFunc([]string{constants.APIServerCertAndKeyBaseName, constants.APIServerEtcdClientCertAndKeyBaseName}, func(name string) bool {
		leaf := facts.ControlPlane.Leaf(name)
		return plan.Touches(edits, leaf.File) && facts.Broken(leaf)
	})
}

// obstacle returns the reason why this run must not restart the pod, or nil.
func (s *Service) obstacle(facts *diagnosis.Facts) error {
	if s.Name() == constants.Etcd && s.plan.Policy.Unattended() {
		return remedy.With(fmt.Errorf("%s %w by an unattended run", s, plan.ErrUnsafe), "finish the change of etcd's CA; this command shows the next step:  kubeadm-finalize ca status")
	}
	if facts.Stopped() {
		return s.nothingToStartIt(remedy.With(errors.New("the kubelet is stopped"), "systemctl start kubelet, then run this again"))
	}
	return nil
}

func (s *Service) nothingToStartIt(cause error) error {
	// The cause is not wrapped, so that a failure of the kubelet is not mistaken for a failure of this pod.
	return remedy.With(fmt.Errorf("%s %w, because nothing would start it again: %s", s, plan.ErrUnsafe, cause.Error()), remedy.Of(cause))
}

// Check implements plan.Service. It refuses a change that would break a certificate that the pod reads, remove a
// file that it needs, or break one of the control plane's connections.
func (s *Service) Check(after *diagnosis.Facts) error {
	before := s.plan.Facts
	for _, leaf := range after.ControlPlane.Leaves {
		if earlier := before.ControlPlane.Leaf(leaf.Name); s.Reads(earlier.File) && after.Broken(leaf) && !before.Broken(earlier) {
			return remedy.With(fmt.Errorf("after this change %s could not work with %s", s, leaf.Path), "to see the state of this node:  kubeadm-finalize status")
		}
	}
	for _, file := range after.ControlPlane.Dependencies {
		if file.Missing && file.Pod == s.Name() && !slices.Contains(before.ControlPlane.Dependencies, file) {
			return remedy.With(fmt.Errorf("after this change %s would not start without %s", s, file.Path), "to see the state of this node:  kubeadm-finalize status")
		}
	}
	if fault := after.ControlPlane.Broken; fault != nil {
		return remedy.With(fmt.Errorf("after this change the connection %s would not work: %s", fault.Connection, fault.Problem), "to see the state of this node:  kubeadm-finalize status")
	}
	return nil
}

// Restart implements plan.Service. It terminates the process, and the kubelet starts it again. Moving the manifest away
// and back would also work, but a crash in between would leave the node without the pod.
func (s *Service) Restart(ctx context.Context) error {
	if seen, err := s.look(ctx); err != nil || !seen.needsRestart() {
		s.noteRestart(seen)
		return err
	}
	if s.kubelet == nil {
		return remedy.With(fmt.Errorf("%s %w on an external etcd host", s, plan.ErrUnsafe), "restart the etcd pod yourself, while all other members are healthy")
	}
	if err := s.kubelet.AwaitUp(ctx); err != nil {
		return s.nothingToStartIt(err)
	}
	if err := s.checkRuntime(ctx); err != nil {
		return s.nothingToStartIt(err)
	}
	if err := s.prepareRestart(ctx); err != nil {
		return err
	}
	seen, err := s.look(ctx)
	if err != nil || !seen.needsRestart() {
		return err
	}
	for _, file := range controlplane.Dependencies(s.plan.Surveyor.Root, []controlplane.Pod{seen.Pod}, s.plan.Facts.Node.PKIDir) {
		if file.Missing {
			return remedy.With(fmt.Errorf("%s %w, because it would not start without %s", s, plan.ErrUnsafe, file.Path), "to see how to restore the file:  kubeadm-finalize status")
		}
	}
	if err := s.staged(seen); err != nil {
		return err
	}
	if changed := s.changedInputs(seen); changed.Files != nil {
		s.plan.Say(fmt.Sprintf("WARNING: %s. kubeadm-finalize did not make that change, but the restart will apply it", changed))
	}
	process, err := machine.Of(ctx).Process(s.plan.Surveyor.Root, seen.process.PID)
	if err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}

	s.noteRestart(seen)
	s.plan.Say("Restarting " + s.String())
	return s.stop(ctx, process, seen.Pod)
}

// checkRuntime checks that the container runtime answers. The kubelet and the pods keep running while it is down, but
// no pod can be started.
func (s *Service) checkRuntime(ctx context.Context) error {
	socket, isSocket := strings.CutPrefix(s.plan.Facts.Kubelet.ContainerRuntime, "unix://")
	if !isSocket {
		return nil // an old kubelet that talks to Docker
	}
	host, err := s.plan.Surveyor.Root.HostPath(socket)
	if err != nil {
		return err
	}
	connection, err := machine.Dial(ctx, "unix", host)
	if err != nil {
		return remedy.With(fmt.Errorf("the container runtime does not answer on %s", socket), "start the container runtime, then run this again")
	}
	return connection.Close()
}
