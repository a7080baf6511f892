package ledger

import (
	"errors"
	"reflect"
)

// Writer is the state, open for writing. Only the holder of the lock may have one.
type Writer struct {
	Ledger
	state State
}

// Open returns the Writer for this installation. It first discards the state of any other installation, with two
// exceptions: the backups, which are never restored, and the key of a request that an operator may still be getting
// signed.
func (f Ledger) Open(present Installation) (*Writer, error) {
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
		if err := errors.Join(f.ClearPendingKey(Renewal), f.keepTokenVerdict()); err != nil {
			return nil, err
		}
	}
	state.Installation = state.Installation.updatedTo(present)
	writer := &Writer{f, stored}
	return writer, writer.Update(func(s *State) { *s = state })
}

// State returns the state as it is stored now.
func (b *Writer) State() State { return b.state }

// Update stores a change of the state. It writes nothing if the state stays the same.
func (b *Writer) Update(change func(*State)) error {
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
