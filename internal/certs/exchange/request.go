// Package exchange gets a kubelet a certificate by way of two files that a person carries: a request
// from the node, and the certificate back. The key never leaves the node.
package exchange

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Request returns a CSR for the node, as PEM. Every request is for the same key until a certificate
// for it is installed, so it does not matter which of them is signed.
func Request(ctx context.Context, folder journal.Folder, facts *diagnosis.Facts) ([]byte, error) {
	if facts.ManagedBy != "" {
		return nil, remedy.With(fmt.Errorf("the kubelet's credential is not kubeadm's to manage: %s", facts.ManagedBy),
			"renew it with the tool that set this kubelet up")
	}
	if err := facts.UnconfirmedRename(); err != nil {
		return nil, err
	}
	key, err := pendingKey(ctx, folder, facts)
	if err != nil {
		return nil, journal.WriteFailed(err)
	}
	request, err := pki.NewRequest(pki.NodeSubject(facts.Name), key)
	if err != nil {
		return nil, err
	}
	return request.PEM()
}

// pendingKey returns the key that awaits a certificate, once it is safely on disk.
func pendingKey(ctx context.Context, folder journal.Folder, facts *diagnosis.Facts) ([]byte, error) {
	unlock, err := folder.Lock(ctx, true)
	if err != nil {
		return nil, err
	}
	defer unlock()
	pending, err := folder.Pending(journal.Exchange)
	if err != nil || reusable(pending, facts) {
		return pending.Key, err
	}
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	return key, folder.SavePending(journal.Exchange, journal.Pending{NodeName: facts.Name, Key: key})
}

// reusable turns down a key that came with a cloned disk, or that a killed run installed and left in the slot.
func reusable(pending journal.Pending, facts *diagnosis.Facts) bool {
	_, err := pki.NewRequest(pki.NodeSubject(facts.Name), pending.Key)
	installed := slices.ContainsFunc(facts.Node.Credentials(), func(found *ondisk.Credential) bool {
		return bytes.Equal(found.Pair.KeyPEM(), pending.Key)
	})
	return err == nil && pending.NodeName == facts.Name && !installed
}
