package staticpod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var errNoManifest = errors.New("it is not a static pod on this node")

// podState is a snapshot of a pod.
type podState struct {
	controlplane.Pod
	process *proc.Process // nil if the pod is not running
	// outdated means that the process must be restarted to load the certificates on disk. Restarting etcd can break the
	// quorum, so for etcd it is set only when we have changed its CA.
	outdated    bool
	loopbackDue bool
	// unserved says why a pod that reloads its certificates was not seen to serve the ones on disk.
	unserved error
}

func (s podState) needsRestart() bool { return s.outdated || s.loopbackDue }

func (s *Service) readPod() (controlplane.Pod, error) {
	if s.addOn != nil {
		return *s.addOn, nil
	}
	if s.component.IsAddOn() {
		return controlplane.Pod{}, errNoManifest
	}
	pod, err := s.component.ReadPod(s.plan.Surveyor.Root, s.plan.Facts.Kubelet.StaticPodPath)
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoManifest
	}
	return pod, err
}

func (s *Service) findProcess(ctx context.Context, pod controlplane.Pod) (*proc.Process, error) {
	root := s.plan.Surveyor.Root
	if _, err := machine.Of(ctx).Process(root, 1); err != nil {
		return nil, err
	}
	if !pod.IsAddOn() {
		return proc.FindCommand(root, pod.Command)
	}
	uids, _ := pod.Runs(root, s.plan.Facts.Name)
	containers, err := proc.ListContainers(root)
	return containers.Static(pod.Container, uids), err
}

// look finds the pod's process, and decides whether it needs a restart to load the files on disk.
//
// A process's memory cannot be read, so look uses indirect evidence. The process is outdated if the ledger has a
// pending restart that was recorded after the process started. It is also outdated if one of its certificates was
// written after it started, unless the pod reloads certificates. For such a pod, look checks the certificate that it
// serves, and allows it some time to reload.
func (s *Service) look(ctx context.Context) (seen podState, err error) {
	facts, surveyor := s.plan.Facts, s.plan.Surveyor
	if seen.Pod, err = s.readPod(); errors.Is(err, errNoManifest) {
		return seen, err
	}
	if err == nil {
		seen.process, err = s.findProcess(ctx, seen.Pod)
	}
	if err != nil {
		return seen, remedy.With(fmt.Errorf("the process of %s cannot be found: %w", s, err),
			"run this as root on the node itself, or restart the pod yourself and then run this again")
	}
	if seen.process == nil {
		return seen, nil
	}
	inventory, err := controlplane.Read(surveyor.Root, facts.PKIDir())
	if err != nil {
		return seen, err
	}

	// File times reveal changes by other tools, such as "kubeadm certs renew". The ledger reveals our own changes, even
	// if the file times are wrong.
	startedAt, pending := seen.process.StartedAt, s.plan.State().PendingFor(s.Name())
	written := slices.ContainsFunc(inventory.Leaves, func(leaf controlplane.Certificate) bool {
		return leaf.WrittenBetween(startedAt, surveyor.Now()) && s.Reads(leaf.File)
	})
	restartPending := !pending.Restarted && startedAt.Before(s.plan.State().PendingSince(s.Name(), facts.Boot))
	seen.outdated = written && !seen.Reloads()
	switch {
	// There is nothing to check if the pod never reloads certificates, or if none has changed.
	case !seen.Reloads() || !written && pending.IsZero():
	case facts.Offline:
		seen.unserved = errors.New("the certificate that it serves cannot be checked with --offline")
	default:
		seen.unserved = seen.CheckServed(ctx, surveyor.Root, inventory)
	}
	if unloaded, ok := errors.AsType[*controlplane.UnloadedError](seen.unserved); ok && unloaded.Overdue(surveyor.Now()) {
		seen.outdated = true
	}
	seen.outdated = restartPending || seen.outdated && s.Name() != constants.Etcd
	seen.loopbackDue = s.Name() == constants.KubeAPIServer && facts.LoopbackDue() && startedAt.Before(facts.Now)
	return seen, nil
}
