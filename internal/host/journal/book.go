package journal

import (
	"errors"
	"reflect"
)

// Book is the state, open for writing. Only the holder of the lock may have one.
type Book struct {
	Folder
	state State
}

// Open returns the book of this installation. It first discards what another has left, apart from
// its backups, which are never restored, and the key of a request that a person may still be carrying.
func (f Folder) Open(present Installation) (*Book, error) {
	stored, split, err := f.stored()
	if err == nil && split {
		err = f.mergeOldJournal(stored)
	}
	if err != nil {
		return nil, err
	}
	state := stored
	if stored.Installation.isForeignTo(present) {
		if state, err = f.State(present); err != nil {
			return nil, err
		}
		if err := errors.Join(f.ClearPending(Renewal), f.keepTokenVerdict()); err != nil {
			return nil, err
		}
	}
	state.Installation = state.Installation.updatedTo(present)
	book := &Book{f, stored}
	return book, book.Update(func(s *State) { *s = state })
}

// State returns the state as it is stored now.
func (b *Book) State() State { return b.state }

// Update stores a change of the state. It writes nothing if the state stays the same.
func (b *Book) Update(change func(*State)) error {
	next := b.state
	change(&next)
	if reflect.DeepEqual(next, b.state) {
		return nil
	}
	if err := save(b.Root, ledgerPath, next); err != nil {
		return err
	}
	b.state = next
	return nil
}
