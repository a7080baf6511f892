package journal

import (
	"path/filepath"
	"time"
)

// Slot names a place for one pending key.
type Slot string

// The slots are apart so that a timer's run cannot discard the key of a request that a person carries.
const (
	Renewal  Slot = NodeKeyDir + "/pending.json" // a run's own attempt
	Exchange Slot = NodeKeyDir + "/request.json" // "certs request"
)

// Pending is a key, and later its certificate, that is not installed yet. Every retry reuses it.
type Pending struct {
	NodeName    string    `json:"nodeName"`
	Key         []byte    `json:"key"`
	Certificate []byte    `json:"certificate,omitempty"`
	Source      string    `json:"source,omitempty"`
	IssuedAt    time.Time `json:"issuedAt,omitzero"`
}

// move names the file in which releases up to e97c7d6 kept the slot. While that file exists, it is the one that counts.
func (s Slot) move() Move {
	return Move{From: filepath.Join(Dir, filepath.Base(string(s))), To: string(s)}
}

// Pending reads a slot. An unused one is empty.
func (f Folder) Pending(slot Slot) (Pending, error) {
	path := string(slot)
	if old := slot.move().From; f.isRegular(old) {
		left, err := f.LeftByReset(old)
		if err != nil {
			return Pending{}, err
		}
		if !left {
			path = old
		}
	}
	return loadOrEmpty[Pending](f.Root, path)
}

// SavePending fills a slot.
func (f Folder) SavePending(slot Slot, pending Pending) error {
	if err := save(f.Root, string(slot), pending); err != nil {
		return err
	}
	return f.clearOldSlot(slot)
}

// ClearPending empties a slot.
func (f Folder) ClearPending(slot Slot) error {
	if err := remove(f.Root, string(slot)); err != nil {
		return err
	}
	return f.clearOldSlot(slot)
}

func (f Folder) clearOldSlot(slot Slot) error {
	if old := slot.move().From; old != string(slot) && f.isRegular(old) {
		return remove(f.Root, old)
	}
	return nil
}
