package staticpod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// An API server that has missed the event of a file's change reads the file again within a minute.
const reloadTime = 2 * time.Minute

var errNoManifest = errors.New("it is no static pod of this node")

// sighting is a pod at one moment.
type sighting struct {
	controlplane.Pod
	process *proc.Process // nil if none runs
	// outdated says that only a restart gives the process the certificates on disk. It is never set
	// for etcd, whose restart can cost a quorum.
	outdated    bool
	loopbackDue bool
	// unserved is why a pod that reloads its certificates is not seen to present them.
	unserved error
}

func (s sighting) needsRestart() bool { return s.outdated || s.loopbackDue }

func (s *Service) look(ctx context.Context) (seen sighting, err error) {
	facts, surveyor := s.plan.Facts, s.plan.Surveyor
	seen.Pod, err = s.component.ReadPod(surveyor.Root, facts.Kubelet.StaticPodPath)
	if errors.Is(err, fs.ErrNotExist) {
		return seen, errNoManifest
	}
	if err == nil {
		_, err = machine.Of(ctx).Process(surveyor.Root, 1)
	}
	if err == nil {
		seen.process, err = proc.FindCommand(surveyor.Root, seen.Command)
	}
	if err != nil {
		return seen, remedy.With(fmt.Errorf("the process of %s cannot be found: %w", s, err),
			"run this as root on the node itself, or restart that pod yourself and then run this again")
	}
	if seen.process == nil {
		return seen, nil
	}
	inventory, err := controlplane.Read(surveyor.Root, facts.Node.PKIDir)
	if err != nil {
		return seen, err
	}

	// File times show an old certificate even after "kubeadm certs renew", and our own debt even if they are wrong.
	startedAt, owed := seen.process.StartedAt, s.plan.State().OwedTo(s.Name())
	written := s.component.WrittenSince(inventory, startedAt, surveyor.Now())
	seen.outdated = written && !seen.Reloads() || !owed.Restarted && startedAt.Before(owed.Since)
	if seen.Reloads() && (written || !owed.IsZero()) {
		s.compareServed(ctx, &seen, inventory)
	}
	seen.outdated = seen.outdated && s.Name() != constants.Etcd
	seen.loopbackDue = s.Name() == constants.KubeAPIServer && facts.LoopbackDue() && startedAt.Before(facts.Now)
	return seen, nil
}

// compareServed shakes hands with each of the pod's listeners.
func (s *Service) compareServed(ctx context.Context, seen *sighting, inventory controlplane.Inventory) {
	if s.plan.Facts.Offline {
		seen.unserved = errors.New("it cannot be asked under --offline")
		return
	}
	for name, address := range seen.Listeners() {
		leaf := inventory.Leaf(name)
		// The manifest may name another file than kubeadm's.
		if leaf.Cert() == nil || !seen.Command.Names(leaf.Path) {
			continue
		}
		switch served, err := kube.Served(ctx, address, ""); {
		case err != nil:
			seen.unserved = fmt.Errorf("it does not answer on %s: %w", address, err)
		case !served.Equal(leaf.Cert()):
			seen.unserved = fmt.Errorf("it serves the serial number %x on %s, and %s has %x", served.SerialNumber, address, leaf.Path, leaf.Cert().SerialNumber)
			seen.outdated = seen.outdated || s.plan.Surveyor.Now().Sub(leaf.WrittenAt) > reloadTime
		}
	}
}
