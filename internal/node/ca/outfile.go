package ca

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const nameAnotherFile = "give --out a path that does not exist yet"

var absent = hostfs.Entry{Kind: hostfs.Absent}

// outEntry returns what is at the --out path. It does not follow a link there, or open a FIFO.
func (n *node) outEntry(path string) (hostfs.Entry, error) {
	entry, err := n.root.Entry(path)
	return entry, remedy.With(err, nameAnotherFile)
}

// errOutExists refuses an --out path. If a hand-over file for this node is there, the user may have meant to go on with it.
func (n *node) errOutExists(path string, entry hostfs.Entry, k kind) error {
	if _, _, err := n.read(entry.Data, k); err != nil {
		return remedy.With(fmt.Errorf("%s exists, and --out replaces no file", path), nameAnotherFile)
	}
	return remedy.With(fmt.Errorf("%s exists, and is from an earlier %q, which is not the change that this command asks for", path, k.command()),
		fmt.Sprintf("for a new change, %s\nto go on with the earlier one:  kubeadm-finalize %s --from %s", nameAnotherFile, k.command(), remedy.Quote(path)))
}

// creating returns the edit that writes a hand-over file. It belongs to whoever runs this, and no backup gets it.
func creating(path string, content []byte, k kind) change.Edit {
	return change.Edit{
		Path: path, Before: absent, After: hostfs.Entry{Kind: hostfs.File, Data: content, Mode: 0o600}, NoBackup: true,
		// An extension holds no key, and its file is its only record. So that file is renamed into place whole.
		Exclusive: k == rotating,
	}
}

// writeHandover returns the edits that put a rotation's new CAs at path, unless they are there already.
// stored is the rotation as an earlier run has left it, or nil.
func (n *node) writeHandover(r, stored *rotation, path string) ([]change.Edit, error) {
	content, err := r.handover().encode(rotating)
	if err != nil {
		return nil, err
	}
	entry, err := n.outEntry(path)
	if err != nil {
		return nil, err
	}
	switch {
	case entry.Kind == hostfs.Absent:
		return []change.Edit{creating(path, content, rotating)}, nil
	case r.isHandover(entry):
		return nil, nil
	case stored != nil && stored.isCutOffHandover(path, entry):
		return []change.Edit{{Path: path, Before: entry, After: absent, NoBackup: true}, creating(path, content, rotating)}, nil
	}
	return nil, n.errOutExists(path, entry, rotating)
}

// handover returns what the other control-plane nodes need. It has no endorsement, since workers would adopt the
// key of whoever got hold of the file, and the API server would accept that person's certificates.
func (r *rotation) handover() (h handover) {
	for _, ca := range r.CAs {
		ca.New.Endorsement = nil
		h.CAs = append(h.CAs, ca.New)
	}
	return h
}

func (r *rotation) isHandover(entry hostfs.Entry) bool {
	h, err := decodeHandover(hostfs.Text(entry.Data), rotating)
	return err == nil && pki.KeyHash(h.CAs[0].cert()) == r.Rotation
}

// isCutOffHandover recognizes the file that a run was writing when it was killed.
func (r *rotation) isCutOffHandover(path string, entry hostfs.Entry) bool {
	content, err := r.handover().encode(rotating)
	return err == nil && slices.Contains(r.handoverFiles(), path) && entry.Kind == hostfs.File &&
		entry.Owner != nil && entry.Owner.UID == os.Geteuid() && bytes.HasPrefix(content, entry.Data)
}

func (r *rotation) handoverFiles() []string {
	if r.Handover == "" {
		return nil
	}
	return append([]string{r.Handover}, r.MoreHandovers...)
}

// addHandoverFiles records copies of the new keys, so that the rotation's end deletes them.
func (r *rotation) addHandoverFiles(paths ...string) {
	for _, path := range paths {
		switch {
		case path == "" || slices.Contains(r.handoverFiles(), path):
		case r.Handover == "":
			r.Handover = path
		default:
			r.MoreHandovers = append(slices.Clip(r.MoreHandovers), path)
		}
	}
}

// deleteHandovers returns the edits that delete this node's hand-over files. A path that holds anything else by now is left alone.
func (n *node) deleteHandovers(r *rotation) (edits []change.Edit, err error) {
	for _, path := range r.handoverFiles() {
		edit, err := change.Replace(n.root, path, nil, 0)
		switch edit.After = absent; {
		case err != nil && !errors.Is(err, hostfs.ErrTooLarge):
			return nil, err
		case slices.ContainsFunc(edits, func(earlier change.Edit) bool { return earlier.Path == edit.Path }):
		case r.isHandover(edit.Before) || r.isCutOffHandover(path, edit.Before):
			edits = append(edits, edit)
		default:
			n.say("The hand-over file is no longer at %q. If you have moved it, delete it yourself", path)
		}
	}
	return edits, nil
}

// sayOtherCopies names the copies of the new keys that a rotation cannot delete when it ends.
func (n *node) sayOtherCopies(r *rotation) {
	n.say("Each control-plane node deletes its own hand-over file. Delete every other copy yourself, such as the one on the machine through which you carried it")
	if r.mustAnnounceAbandonment() {
		n.say("The new key was endorsed, so until %s the API servers accept certificates from whoever has a copy. If one may have leaked, start a new rotation and finish it",
			pki.Moment(r.of(pki.ClusterCA).Old.cert().NotAfter))
	}
}
