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

const nameAnotherFile = "set --out to a path that does not exist yet"

var absent = hostfs.Entry{Kind: hostfs.Absent}

// outEntry returns what is at the --out path. It does not follow a symbolic link or open a FIFO.
func (n *node) outEntry(path string) (hostfs.Entry, error) {
	entry, err := n.root.Entry(path)
	return entry, remedy.With(err, nameAnotherFile)
}

// errOutExists refuses an --out path that exists. If the file is a valid handover for this node, the user may have
// meant to continue with it, so the error also shows how to do that.
func (n *node) errOutExists(path string, entry hostfs.Entry, k kind) error {
	if _, _, err := n.read(entry.Data, k); err != nil {
		return remedy.With(fmt.Errorf("%s already exists, and --out never overwrites a file", path), nameAnotherFile)
	}
	return remedy.With(fmt.Errorf("%s already exists; an earlier %q wrote it for a different change than this command asks for", path, k.command()),
		fmt.Sprintf("to start a new change, %s\nto continue the earlier change:  kubeadm-finalize %s --from %s", nameAnotherFile, k.command(), remedy.Quote(path)))
}

// creating returns the edit that writes the --out file. The file belongs to the current user, and is never backed up.
func creating(path string, content []byte, k kind) change.Edit {
	return change.Edit{
		Path: path, Before: absent, After: hostfs.Entry{Kind: hostfs.File, Data: content, Mode: 0o600}, NoBackup: true,
		// For an extension, the --out file contains no key and is the only record of the change, so it is written with
		// an atomic rename. For a rotation, it is created in place, so that no temporary file contains its keys.
		Exclusive: k == rotating,
	}
}

// writeHandover returns the edits that write a rotation's new CAs to path, unless they are already there. stored is the
// rotation's state from an earlier run, or nil.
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

// handover returns what the other control-plane nodes need. It omits the endorsement. With the endorsement, anyone who
// obtained the file could make workers trust the new key, and could sign certificates that the API server accepts.
func (r *rotation) handover() (h handover) {
	h.AfterLeak = r.AfterLeak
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

// isCutOffHandover reports whether entry is the partial file that a killed run was writing.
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

// addHandoverFiles records the paths of files that contain the new keys, so that they are deleted when the rotation
// ends.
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

// deleteHandovers returns the edits that delete this node's --out and --from files. It skips a path that now contains
// something else.
func (n *node) deleteHandovers(r *rotation) (edits []change.Edit, err error) {
	for _, path := range r.handoverFiles() {
		edit, err := change.Replace(n.root, path, nil, 0)
		edit.After = absent
		switch {
		case err != nil && !errors.Is(err, hostfs.ErrTooLarge):
			return nil, err
		case slices.ContainsFunc(edits, func(earlier change.Edit) bool { return earlier.Path == edit.Path }):
		case r.isHandover(edit.Before) || r.isCutOffHandover(path, edit.Before):
			edits = append(edits, edit)
		default:
			n.say("The file with the new CA keys is no longer at %q. If you have moved it, delete it yourself", path)
		}
	}
	return edits, nil
}

// sayOtherCopies reminds the administrator of the copies of the new keys that a rotation cannot delete.
func (n *node) sayOtherCopies(r *rotation) {
	if r.handoverFiles() != nil || r.Rebuilt {
		n.say("Each control-plane node deletes the --out or --from file that it knows of. Delete every other copy yourself, such as a copy on the machine that you used to transfer the file")
	}
	if r.mustAnnounceAbandonment() {
		n.say("The rotation is canceled, but the old CA has already cross-signed the new key. Until %s, anyone who has a copy of the --out file can therefore pose as one of the cluster's servers. If a copy may have leaked, start a new rotation and finish it",
			pki.Moment(r.of(pki.ClusterCA).Old.cert().NotAfter))
		if endorsement := r.of(pki.ClusterCA).New.Endorsement; endorsement != nil && endorsement[0].ExtKeyUsage == nil {
			n.say("An earlier release made that cross-signed certificate, so such a copy can also create client certificates that the API servers accept")
		}
	}
}
