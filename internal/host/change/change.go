// Package change edits a node's files atomically, so that a crash at any moment leaves each file complete.
package change

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var (
	// ErrStale means that a file is no longer as it was when the edits were planned.
	ErrStale = errors.New("changed since it was read")
	// ErrPartial means that some edits were made and could not be undone.
	ErrPartial = errors.New("only part of the change was made")
)

// Edit replaces what is at one path. Backups store it.
type Edit struct {
	Path   string       `json:"path"`
	Before hostfs.Entry `json:"before"`
	After  hostfs.Entry `json:"after"`
	// Paired marks two adjacent edits of NAME.key and NAME.crt that must take effect together. See Steps.
	Paired bool `json:"paired,omitempty"`
	// NoBackup is for a secret of which there must be no second copy, or a file that a rollback must leave alone.
	NoBackup bool `json:"-"`
	// Exclusive is for a secret at a path that the user has named. The file is created in place, and only if nothing is
	// there. A crash may therefore leave the file truncated, but never leaves a temporary copy beside it.
	Exclusive bool `json:"-"`
}

// Action is the edit in one word: "write", "link" or "remove".
func (e Edit) Action() string {
	switch e.After.Kind {
	case hostfs.File:
		return "write"
	case hostfs.Link:
		return "link"
	default:
		return "remove"
	}
}

// Done is Action in the past tense, to begin a line.
func (e Edit) Done() string {
	return map[string]string{"write": "Wrote", "link": "Linked", "remove": "Removed"}[e.Action()]
}

// Replaces reports whether the path holds something both before and after.
func (e Edit) Replaces() bool { return e.Before.Kind != hostfs.Absent && e.After.Kind != hostfs.Absent }

// Reverse returns the edits that undo the given edits.
func Reverse(edits []Edit) []Edit {
	reversed := make([]Edit, 0, len(edits))
	for _, edit := range slices.Backward(edits) {
		reversed = append(reversed, Edit{Path: edit.Path, Before: edit.After, After: edit.Before, Paired: edit.Paired})
	}
	return reversed
}

// Preview returns a view of root as it would be after the edits. It refuses edits that would
// destroy something no backup can hold, write a file that could not be read again, or
// touch one that is immutable.
func Preview(root hostfs.Root, edits []Edit) (view hostfs.Root, err error) {
	view = root
	for _, edit := range edits {
		if err := edit.checkReversible(root); err != nil {
			return root, err
		}
		if err := CheckMutable(root, edit.Path); err != nil {
			return root, err
		}
		if view, err = view.With(edit.Path, edit.After); err != nil {
			break
		}
	}
	return view, err
}

func (e Edit) checkReversible(root hostfs.Root) error {
	switch {
	case e.Before.Kind == hostfs.Special:
		return remedy.With(hostfs.PathError("replace", e.Path, hostfs.ErrNotRegular), "move it away, then run this again")
	case len(e.After.Data) > hostfs.MaxFileSize:
		return remedy.With(fmt.Errorf("%s would become %w", e.Path, hostfs.ErrTooLarge), "remove unneeded content from that file, then run this again")
	case e.After.Kind == hostfs.File:
		return nil
	}
	// After this edit no file is left to carry the ACL. A rollback would restore only the mode, and so would give the
	// rights in the ACL's mask to the file's group.
	hasACL, err := hasEffectiveACL(root, e.Path, e.Before)
	if hasACL {
		return remedy.With(fmt.Errorf("the change would remove %s or replace it with a link, but a rollback could not restore the file's ACL", e.Path),
			"remove the ACL, then run this again:  setfacl -b "+remedy.Quote(e.Path))
	}
	return err
}

// Expect returns ErrStale unless path still holds want.
func Expect(root hostfs.Root, path string, want hostfs.Entry) error {
	found, err := root.Entry(path)
	if err == nil && !found.SameContent(want) {
		return fmt.Errorf("%s has %w", path, ErrStale)
	}
	return err
}

// Apply makes the edits in order, or none of them. All content is on disk before the first one
// takes effect, so a full disk or a read-only directory fails while nothing has changed.
func Apply(root hostfs.Root, edits []Edit) error {
	defer holdPaired(root, edits)()
	edits = Steps(edits)
	done, err := apply(root, edits)
	if err != nil && done > 0 {
		if _, undoErr := apply(root, Reverse(edits[:done])); undoErr != nil {
			return fmt.Errorf("%w: %w", ErrPartial, undoErr)
		}
	}
	return err
}

func apply(root hostfs.Root, edits []Edit) (done int, err error) {
	var steps []staged
	defer func() {
		for _, step := range steps {
			step.discard()
		}
	}()
	writes := map[string]int{}
	for _, edit := range edits {
		if edit.Exclusive {
			steps = append(steps, staged{})
			continue
		}
		after, err := edit.withoutRevokedRights(root)
		if err != nil {
			return 0, err
		}
		step, err := stage(root, edit.Path, after, writes[edit.Path])
		if err != nil {
			return 0, err
		}
		steps, writes[edit.Path] = append(steps, step), writes[edit.Path]+1
	}
	for i, step := range steps {
		if edits[i].Exclusive {
			if err := create(root, edits[i]); err != nil {
				return i, err
			}
			continue
		}
		if err := Expect(root, edits[i].Path, edits[i].Before); err != nil {
			return i, err
		}
		if err := step.swap(); err != nil {
			return i, err
		}
		if err := step.sync(); err != nil {
			return i + 1, err
		}
	}
	return len(steps), nil
}

// withoutRevokedRights returns After without the permission bits that have been removed from the file since Before was
// read. Otherwise a rollback would undo an administrator's chmod. If an ACL has been removed since, it would also give
// the rights in that ACL's mask to the file's group.
func (e Edit) withoutRevokedRights(root hostfs.Root) (hostfs.Entry, error) {
	after := e.After
	if e.Before.Kind != hostfs.File || after.Kind != hostfs.File {
		return after, nil
	}
	present, err := root.Entry(e.Path)
	if present.Kind == hostfs.File {
		after.Mode &^= e.Before.Mode &^ present.Mode
	}
	return after, err
}

// Write replaces one entry atomically, whatever is there. Writers of one path must hold a lock.
func Write(root hostfs.Root, path string, entry hostfs.Entry) error {
	step, err := stage(root, path, entry, 0)
	if err != nil {
		return err
	}
	defer step.discard()
	if err := step.swap(); err != nil {
		return err
	}
	return step.sync()
}

// Replace returns the edit that gives a file this content, after any links. An existing file keeps its mode and owner.
func Replace(root hostfs.Root, path string, content []byte, mode fs.FileMode) (edit Edit, err error) {
	if edit.Path, err = root.Resolve(path); err != nil {
		return edit, err
	}
	if edit.Before, err = root.Entry(edit.Path); edit.Before.Kind == hostfs.File {
		mode = edit.Before.Mode
	}
	edit.After = hostfs.Entry{Kind: hostfs.File, Data: content, Mode: mode, Owner: edit.Before.Owner}
	return edit, err
}
