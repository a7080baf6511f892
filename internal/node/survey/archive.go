package survey

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// searchArchive looks for a working certificate among the older files in the kubelet's certificate directory. ctx
// limits reading the files. serverCtx limits the requests to the API server, and may already have ended.
func (s Surveyor) searchArchive(ctx, serverCtx context.Context, facts *diagnosis.Facts) error {
	const maxQuestions = 8
	store := &facts.Node.Store
	err := store.ReadArchive(ctx, s.Root, func(pair *pki.Pair) bool {
		usability := facts.Usability(pair)
		return usability.MayWork() || usability == diagnosis.Early
	})
	if err != nil {
		return fmt.Errorf("cannot look for an older certificate: %w", err)
	}
	for range maxQuestions {
		next := cmp.Or(archived(facts, diagnosis.Usable), archived(facts, diagnosis.Doubtful))
		if next == nil || s.ask(serverCtx, facts, next) != kube.No {
			break
		}
	}
	return nil
}

func archived(facts *diagnosis.Facts, usability diagnosis.Usability) *pki.Pair {
	for _, old := range facts.Node.Store.Archive {
		if facts.Usability(old.Pair) == usability {
			return old.Pair
		}
	}
	return nil
}
