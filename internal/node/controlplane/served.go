package controlplane

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// reloadTime is how long a pod may take to reload a certificate. An API server that misses the file's change event
// reads the file again within a minute.
const reloadTime = 2 * time.Minute

// UnloadedError means that a pod serves a different certificate from the one on disk.
type UnloadedError struct {
	leaf    Certificate
	address string
	serial  *big.Int
}

func (e *UnloadedError) Error() string {
	return fmt.Sprintf("it serves a certificate with serial number %x on %s, but %s has serial number %x", e.serial, e.address, e.leaf.Path, e.leaf.Cert().SerialNumber)
}

// Overdue reports whether the pod should have reloaded the file by now.
func (e *UnloadedError) Overdue(now time.Time) bool { return now.Sub(e.leaf.WrittenAt) > reloadTime }

// CheckServed makes a TLS connection to each of the pod's listeners, and compares the certificate with the one on disk.
// It returns an *UnloadedError if they differ, and another error if a listener does not answer.
func (p Pod) CheckServed(ctx context.Context, root hostfs.Root, inventory Inventory) error {
	listeners := [][2]string{{constants.APIServerCertAndKeyBaseName, p.Command.LocalAddress()}}
	if p.Name == constants.Etcd {
		listeners = [][2]string{
			{EtcdServer, p.Command.FirstAddress("listen-client-urls", "https")},
			{EtcdPeer, p.Command.FirstAddress("listen-peer-urls", "https")},
		}
	}
	for _, listener := range listeners {
		leaf, address := inventory.Leaf(listener[0]), listener[1]
		// Skip a listener for which the manifest does not use kubeadm's file.
		if leaf.Cert() == nil || address == "" || !p.Command.Names(root, leaf.Path) {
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
