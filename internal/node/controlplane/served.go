package controlplane

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// An API server that has missed the event of a file's change reads the file again within a minute.
const reloadTime = 2 * time.Minute

// UnloadedError means that a pod presents another certificate than the one on disk.
type UnloadedError struct {
	leaf    Certificate
	address string
	serial  *big.Int
}

func (e *UnloadedError) Error() string {
	return fmt.Sprintf("it serves the serial number %x on %s, and %s has %x", e.serial, e.address, e.leaf.Path, e.leaf.Cert().SerialNumber)
}

// Overdue reports whether the pod should have reloaded the file by now.
func (e *UnloadedError) Overdue(now time.Time) bool { return now.Sub(e.leaf.WrittenAt) > reloadTime }

// CheckServed shakes hands with each of the pod's listeners. The error is an *UnloadedError, or why one does not answer.
func (p Pod) CheckServed(ctx context.Context, inventory Inventory) error {
	listeners := [][2]string{{constants.APIServerCertAndKeyBaseName, p.Command.LocalAddress()}}
	if p.Name == constants.Etcd {
		listeners = [][2]string{
			{etcdServer, p.Command.FirstAddress("listen-client-urls", "https")},
			{etcdPeer, p.Command.FirstAddress("listen-peer-urls", "https")},
		}
	}
	for _, listener := range listeners {
		leaf, address := inventory.Leaf(listener[0]), listener[1]
		// The manifest may name another file than kubeadm's.
		if leaf.Cert() == nil || address == "" || !p.Command.Names(leaf.Path) {
			continue
		}
		served, err := kube.Served(ctx, address, "")
		if err != nil {
			return fmt.Errorf("it does not answer on %s: %w", address, err)
		}
		if !served.Equal(leaf.Cert()) {
			return &UnloadedError{leaf, address, served.SerialNumber}
		}
	}
	return nil
}
