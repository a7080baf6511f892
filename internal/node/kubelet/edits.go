package kubelet

import (
	"fmt"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// edits returns the file edits that reach the desired state. If fresh is not nil, it becomes the credential. Additions
// come before removals, and the certificate directory comes before the kubeconfig that points at it, so that an
// interruption at any point leaves the node no worse off.
func (c *Change) edits(fresh *pki.Pair) ([]change.Edit, error) {
	facts := c.plan.Facts
	use, fillStore, form := c.Use, c.FillStore, c.Form
	if fresh != nil {
		use, fillStore, form = &ondisk.Credential{Pair: fresh}, facts.Kubelet.Rotation, ondisk.Embedded
		if fillStore {
			form = ondisk.Pointer
		}
	}

	list := editList{facts: facts, kubeconfig: &facts.Node.Kubeconfig}
	if c.Reconnect {
		var err error
		if list.reconnects, err = c.reconnect(&list); err != nil {
			return nil, err
		}
	}
	fillStore = fillStore && use != nil
	if fillStore {
		if err := list.fillStore(c.plan.Surveyor.Root, use); err != nil {
			return nil, err
		}
	}
	if use != nil && (form != "" || list.reconnects) {
		if err := list.rewriteKubeconfig(form, use.Pair); err != nil {
			return nil, err
		}
	}
	if c.RetireStore {
		list.retireLeftovers(use)
		if !fillStore {
			// Remove the link last, because without it the kubelet falls back on the leftover files.
			list.remove(facts.Node.Store.CurrentFile)
		}
	}
	return list.edits, nil
}

// noEndpoint returns the error for a node whose kubeconfig is lost and cannot be rebuilt from other files.
func noEndpoint(facts *diagnosis.Facts) error {
	snapshot := facts.Node
	return remedy.With(fmt.Errorf("%w, and no other file names the API server and its CA", snapshot.Kubeconfig.Err),
		facts.CredentialStep())
}

type editList struct {
	facts      *diagnosis.Facts
	kubeconfig *ondisk.Kubeconfig // with any new server and CA
	edits      []change.Edit
	// reconnects means that the kubeconfig gets a different server or CA, whether or not its credential changes.
	reconnects bool
}

// set adds an edit, unless the file already has an edit or would not change.
func (l *editList) set(file ondisk.File, after hostfs.Entry) {
	if !plan.Touches(l.edits, file.Path) && !file.SameContent(after) {
		l.edits = append(l.edits, change.Edit{Path: file.Path, Before: file.Entry, After: after})
	}
}

func (l *editList) remove(file ondisk.File) { l.set(file, hostfs.Entry{Kind: hostfs.Absent}) }

func (l *editList) fillStore(root hostfs.Root, use *ondisk.Credential) error {
	store := &l.facts.Node.Store
	if use != &store.Current || store.CurrentFile.Kind != hostfs.Link {
		target := use.Path
		if !store.Archived(use) {
			dated, err := store.NewDatedFile(root, l.facts.Now)
			if err != nil {
				return err
			}
			target = dated.Path
			l.set(dated, hostfs.Entry{Kind: hostfs.File, Data: use.Pair.PEM(), Mode: 0o600})
		}
		l.set(store.CurrentFile, hostfs.Entry{Kind: hostfs.Link, Target: target})
	}
	if store.UpdatedFile.Kind != hostfs.Link {
		l.remove(store.UpdatedFile)
	}
	return nil
}

func (l *editList) rewriteKubeconfig(form ondisk.Form, pair *pki.Pair) (err error) {
	snapshot, kubeconfig := l.facts.Node, l.kubeconfig
	if form == ondisk.Pointer && kubeconfig.Form == ondisk.Pointer && kubeconfig.Err == nil && !l.reconnects {
		return nil
	}
	if kubeconfig.Err != nil && (snapshot.Endpoint.Server == "" || len(snapshot.Roots) == 0) {
		return noEndpoint(l.facts)
	}
	var entry hostfs.Entry
	switch form {
	case ondisk.Pointer:
		entry, err = kubeconfig.Pointing(snapshot.Store.Current.Path, snapshot.Endpoint)
	case ondisk.Embedded:
		entry, err = kubeconfig.Embedding(pair, snapshot.Endpoint)
	default:
		entry, err = kubeconfig.Keeping(snapshot.Endpoint)
	}
	l.set(kubeconfig.File, entry)
	return err
}

func (l *editList) retireLeftovers(use *ondisk.Credential) {
	facts := l.facts
	store := &facts.Node.Store
	if !facts.Usability(store.Legacy.Pair).MayWork() {
		for _, file := range store.LegacyFiles {
			l.remove(file)
		}
	}
	if !facts.Usability(store.Updated.Pair).MayWork() || use == &store.Updated {
		l.remove(store.UpdatedFile)
	}
}
