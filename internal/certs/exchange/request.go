// Package exchange gets a certificate for a kubelet through two files that a person carries: the node's request, and
// the signed certificate. The key never leaves the node.
package exchange

import (
	"bytes"
	"context"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Request returns a CSR for the node, as PEM. Every request is for the same key until a certificate
// for it is installed, so it does not matter which of them is signed.
func Request(ctx context.Context, stored ledger.Ledger, facts *diagnosis.Facts) ([]byte, error) {
	if facts.Node == nil {
		return nil, facts.NotAMember()
	}
	if err := facts.UnconfirmedRename(); err != nil {
		return nil, err
	}
	request, err := pendingRequest(ctx, stored, facts)
	if err != nil {
		return nil, ledger.WriteFailed(err)
	}
	return request.PEM()
}

// pendingRequest returns the request for the key that awaits a certificate, once that key is safely on disk.
func pendingRequest(ctx context.Context, stored ledger.Ledger, facts *diagnosis.Facts) (request pki.Request, err error) {
	unlock, err := stored.Lock(ctx, true)
	if err != nil {
		return request, err
	}
	defer unlock()
	pending, err := stored.PendingKey(ledger.Exchange)
	if err != nil {
		return request, err
	}
	// Do not reuse a pending key that came with a cloned disk, or that a killed run has already installed without
	// clearing it.
	installed := slices.ContainsFunc(facts.Node.Credentials(), func(found *ondisk.Credential) bool { return bytes.Equal(found.Pair.KeyPEM(), pending.Key) })
	if request, err = pki.NewRequest(pki.NodeSubject(facts.Name), pending.Key); err == nil && pending.NodeName == facts.Name && !installed {
		return request, nil
	}
	if request, err = pki.GenerateRequest(pki.NodeSubject(facts.Name)); err != nil {
		return request, err
	}
	return request, stored.SavePendingKey(ledger.Exchange, ledger.PendingKey{NodeName: facts.Name, Key: request.KeyPEM})
}
